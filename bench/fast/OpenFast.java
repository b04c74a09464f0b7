// SPDX-License-Identifier: MIT
// What tickwire.c does, with OpenFAST.

import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.nio.file.Files;
import java.nio.file.Paths;
import org.openfast.ByteVectorValue;
import org.openfast.Context;
import org.openfast.DecimalValue;
import org.openfast.FieldValue;
import org.openfast.GroupValue;
import org.openfast.Message;
import org.openfast.ScalarValue;
import org.openfast.SequenceValue;
import org.openfast.StringValue;
import org.openfast.codec.FastDecoder;
import org.openfast.template.loader.XMLMessageTemplateLoader;

public final class OpenFast {
    /** ByteArrayInputStream takes a lock for each byte, which would be held against OpenFAST. */
    private static final class Bytes extends InputStream {
        final byte[] data;
        int at;

        Bytes(byte[] data) {
            this.data = data;
        }

        @Override
        public int read() {
            return at < data.length ? data[at++] & 0xff : -1;
        }
    }

    private long messages, values, sum;

    private void visit(GroupValue group, int first) {
        for (int at = first; at < group.getFieldCount(); at++) {
            FieldValue value = group.getValue(at);
            if (value instanceof ScalarValue) {
                values++;
                sum += weight((ScalarValue) value);
            } else if (value instanceof SequenceValue) {
                SequenceValue sequence = (SequenceValue) value;
                for (int element = 0; element < sequence.getLength(); element++) {
                    visit(sequence.get(element), 0);
                }
            } else if (value != null) {
                visit((GroupValue) value, 0);
            }
        }
    }

    private static long weight(ScalarValue value) {
        if (value instanceof DecimalValue) {
            return ((DecimalValue) value).mantissa + ((DecimalValue) value).exponent;
        }
        if (value instanceof StringValue) {
            return ((StringValue) value).value.length();
        }
        if (value instanceof ByteVectorValue) {
            return ((ByteVectorValue) value).value.length;
        }
        return value.toLong();
    }

    private void pass(Context context, byte[] data, int skip, String reset) {
        Bytes input = new Bytes(data);
        FastDecoder decoder = new FastDecoder(context, input);
        boolean always = reset.equals("message");
        Object resetter = always ? null : context.getTemplate(Integer.parseInt(reset));

        messages = values = sum = 0;
        decoder.reset();
        while (input.at < data.length) {
            input.at += skip;
            Message message = decoder.readMessage();
            messages++;
            visit(message, 1); // after the template's id
            if (always || message.getTemplate() == resetter) {
                decoder.reset();
            }
        }
    }

    public static void main(String[] arguments) throws IOException {
        XMLMessageTemplateLoader loader = new XMLMessageTemplateLoader();
        loader.setLoadTemplateIdFromAuxId(true);
        loader.load(new FileInputStream(arguments[0]));
        Context context = new Context();
        context.setTemplateRegistry(loader.getTemplateRegistry());
        byte[] data = Files.readAllBytes(Paths.get(arguments[1]));

        // This leaves out the compiler's and the collector's threads, in OpenFAST's favour.
        ThreadMXBean clock = ManagementFactory.getThreadMXBean();
        OpenFast tally = new OpenFast();
        long best = Long.MAX_VALUE;
        double left = 1e9 * Double.parseDouble(arguments[4]);
        do {
            long start = clock.getCurrentThreadCpuTime();
            tally.pass(context, data, Integer.parseInt(arguments[2]), arguments[3]);
            long time = clock.getCurrentThreadCpuTime() - start;
            best = Math.min(best, time);
            left -= time;
        } while (left > 0);
        System.out.println(
            tally.messages + " " + tally.values + " " + Long.toUnsignedString(tally.sum) + " " + best);
    }
}
