// SPDX-License-Identifier: MIT
// A Java NIO program. tests/system/test_runtimes.py describes what it does.
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.NetworkInterface;
import java.net.SocketAddress;
import java.nio.ByteBuffer;
import java.nio.channels.DatagramChannel;
import java.nio.channels.FileChannel;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.nio.file.Path;

public class Echo {
    static void watch(Selector selector, SocketChannel channel) throws IOException {
        channel.configureBlocking(false);
        channel.register(selector, SelectionKey.OP_READ, ByteBuffer.allocateDirect(65536));
    }

    static void echo(SelectionKey key, SocketChannel channel) throws IOException {
        ByteBuffer buffer = (ByteBuffer) key.attachment();
        if (key.isReadable() && channel.read(buffer) < 0) {
            channel.close();
            return;
        }
        channel.write(buffer.flip());
        key.interestOps(buffer.hasRemaining() ? SelectionKey.OP_WRITE : SelectionKey.OP_READ);
        buffer.compact();
    }

    static void echo(DatagramChannel channel) throws IOException {
        ByteBuffer buffer = ByteBuffer.allocate(2000);
        SocketAddress source = channel.receive(buffer);
        if (source != null)
            channel.send(buffer.flip(), source);
    }

    public static void main(String[] words) throws IOException {
        InetSocketAddress own = new InetSocketAddress(Integer.parseInt(words[0]));
        Selector selector = Selector.open();
        ServerSocketChannel server = ServerSocketChannel.open().bind(own);
        server.configureBlocking(false).register(selector, SelectionKey.OP_ACCEPT);
        DatagramChannel udp = DatagramChannel.open().bind(own);
        udp.join(InetAddress.getByName(words[4]),
                 NetworkInterface.getByInetAddress(InetAddress.getByName(words[5])));
        udp.configureBlocking(false).register(selector, SelectionKey.OP_READ);

        SocketChannel client =
            SocketChannel.open(new InetSocketAddress(words[1], Integer.parseInt(words[2])));
        try (FileChannel file = FileChannel.open(Path.of(words[3]))) {
            for (long done = 0; done < file.size();)
                done += file.transferTo(done, file.size() - done, client);
        }
        watch(selector, client);

        for (;;) {
            selector.select();
            for (SelectionKey key : selector.selectedKeys()) {
                if (key.channel() == server)
                    watch(selector, server.accept());
                else if (key.channel() == udp)
                    echo(udp);
                else
                    echo(key, (SocketChannel) key.channel());
            }
            selector.selectedKeys().clear();
        }
    }
}
