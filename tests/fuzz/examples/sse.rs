//! Server-sent events: neither the split of the bytes nor the style of line ending changes them, and
//! they survive being written and read again.
//!
//! An input is a piece length, then the stream.

#![no_main]

use libfuzzer_sys::fuzz_target;
use pooka_plugin_sdk::sse::{Event, Parser};

const SEEDS: [&str; 3] = [
    "\x01\u{feff}event: delta\r\ndata: 你好\r\ndata:again\r\n\r\n: comment\r\n",
    "\x02data\n\nerror: overloaded\nid: 7\nretry: 10\ndata: [DONE]",
    "\x03event: unused\r\rdata:  padded\r\r",
];

fuzz_target!(init: pooka_fuzz::plant(SEEDS), |input: &[u8]| check(input));

fn check(input: &[u8]) {
    let [piece_length, stream @ ..] = input else { return };
    let events = read([stream]);
    assert_eq!(read(stream.chunks(1)), events);
    assert_eq!(read(stream.chunks(usize::from(*piece_length) + 2)), events);

    let plain = String::from_utf8_lossy(stream).replace("\r\n", "\n").replace('\r', "\n");
    for ending in ["\n", "\r", "\r\n"] {
        assert_eq!(read([plain.replace('\n', ending).as_bytes()]), events, "{ending:?}");
    }

    let written: String = events.iter().map(write).collect();
    assert_eq!(read([written.as_bytes()]), events);
}

/// No input comes near the limit on an event's size.
fn read<'a>(pieces: impl IntoIterator<Item = &'a [u8]>) -> Vec<Event> {
    let (mut parser, mut events) = (Parser::default(), Vec::new());
    for piece in pieces {
        events.extend(parser.feed(piece).unwrap());
    }
    events.extend(parser.finish());
    events
}

fn write(event: &Event) -> String {
    format!("event: {}\ndata: {}\n\n", event.name, event.data.replace('\n', "\ndata: "))
}
