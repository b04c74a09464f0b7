// SPDX-License-Identifier: MIT
//! What tickwire.c does, with the fastlib crate.

use bytes::{Buf, Bytes};
use fastlib::{Decoder, MessageFactory, Value};
use std::error::Error;

#[derive(Default)]
struct Tally {
    template: u32,
    messages: u64,
    values: u64,
    sum: u64,
}

impl MessageFactory for Tally {
    fn start_template(&mut self, id: u32, _: &str) {
        self.template = id;
        self.messages += 1;
    }

    fn set_value(&mut self, _: u32, _: &str, value: Option<Value>) {
        let Some(value) = value else { return };
        self.values += 1;
        self.sum = self.sum.wrapping_add(match value {
            Value::UInt32(number) => number as u64,
            Value::Int32(number) => number as u64,
            Value::UInt64(number) => number,
            Value::Int64(number) => number as u64,
            Value::Decimal(number) => number.mantissa.wrapping_add(number.exponent as i64) as u64,
            Value::ASCIIString(text) | Value::UnicodeString(text) => text.len() as u64,
            Value::Bytes(bytes) => bytes.len() as u64,
        });
    }

    fn stop_template(&mut self) {}
    fn start_sequence(&mut self, _: u32, _: &str, _: u32) {}
    fn start_sequence_item(&mut self, _: u32) {}
    fn stop_sequence_item(&mut self) {}
    fn stop_sequence(&mut self) {}
    fn start_group(&mut self, _: &str) {}
    fn stop_group(&mut self) {}
    fn start_template_ref(&mut self, _: &str, _: bool) {}
    fn stop_template_ref(&mut self) {}
}

extern "C" {
    fn clock_gettime(clock: i32, time: *mut [i64; 2]) -> i32;
}

fn cpu_now() -> i64 {
    const CLOCK_THREAD_CPUTIME_ID: i32 = 3;
    let mut time = [0; 2];
    // SAFETY: on x86-64 Linux, a timespec is two 64-bit integers.
    unsafe { clock_gettime(CLOCK_THREAD_CPUTIME_ID, &mut time) };
    time[0] * 1_000_000_000 + time[1]
}

/// Without a `resetter`, every message clears the dictionaries.
fn pass(
    decoder: &mut Decoder,
    mut data: Bytes,
    skip: usize,
    resetter: Option<u32>,
) -> fastlib::Result<Tally> {
    let mut tally = Tally::default();
    decoder.reset();
    while !data.is_empty() {
        data.advance(skip);
        decoder.decode_bytes(&mut data, &mut tally)?;
        if resetter.is_none() || resetter == Some(tally.template) {
            decoder.reset();
        }
    }
    Ok(tally)
}

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().collect();
    let mut decoder = Decoder::new_from_xml(&std::fs::read_to_string(&arguments[1])?)?;
    let data = Bytes::from(std::fs::read(&arguments[2])?);
    let (skip, resetter) = (arguments[3].parse()?, arguments[4].parse().ok());
    let mut left = (1e9 * arguments[5].parse::<f64>()?) as i64;
    let mut best = i64::MAX;
    loop {
        let start = cpu_now();
        let tally = pass(&mut decoder, data.clone(), skip, resetter)?;
        let time = cpu_now() - start;
        best = best.min(time);
        left -= time;
        if left <= 0 {
            println!("{} {} {} {best}", tally.messages, tally.values, tally.sum);
            return Ok(());
        }
    }
}
