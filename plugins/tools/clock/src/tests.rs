use jiff::Timestamp;
use pooka_plugin_sdk::{Content, Tool, testing};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::report::{self, Format};
use crate::{convert, convert_time, get_current_time, zone};

/// Still the 14th in America, and already the 15th in China.
fn now() -> Timestamp {
    "2026-01-14T20:00:00Z".parse().unwrap()
}

fn now_in(name: &str, format: Format) -> String {
    report::describe(now(), &zone::parse(name).unwrap(), format)
}

fn converted(time: &str, from: &str, to: &str) -> Result<String, String> {
    convert::between(time, &zone::parse(from)?, &zone::parse(to)?, now())
}

#[test]
fn every_format_names_the_zone_and_offset() {
    for (format, reading) in [
        (Format::Full, "2026-01-15 05:00:00 Thursday"),
        (Format::Date, "2026-01-15 Thursday"),
        (Format::Time, "05:00:00"),
        (Format::Timestamp, "1768420800 Unix seconds"),
    ] {
        assert_eq!(now_in("Asia/Tokyo", format), format!("{reading} (Asia/Tokyo, UTC+09:00)"));
    }
}

#[test]
fn zones_are_found_by_offset_name_or_city() {
    for name in ["+8", "8", "UTC+8", "GMT+08:00", "+0800", "utc + 8", "＋８"] {
        assert_eq!(now_in(name, Format::Time), "04:00:00 (UTC+08:00)", "{name}");
    }
    for (name, expected) in [
        ("-05:30", "14:30:00 (UTC-05:30)"),
        ("+5.5", "01:30:00 (UTC+05:30)"),
        ("UTC", "20:00:00 (UTC+00:00)"),
        ("AMERICA/new_york", "15:00:00 (America/New_York, UTC-05:00)"),
        ("Los Angeles", "12:00:00 (America/Los_Angeles, UTC-08:00)"),
        ("北京时间", "04:00:00 (Asia/Shanghai, UTC+08:00)"),
    ] {
        assert_eq!(now_in(name, Format::Time), expected);
    }
}

#[test]
fn an_unknown_zone_is_refused() {
    for name in ["Mars/Olympus", "CST", "+15", "+5.30", "+8:75", "--8", "Etc/Unknown"] {
        assert!(zone::parse(name).unwrap_err().starts_with("unknown time zone"), "{name}");
    }
}

#[test]
fn the_default_zone_comes_from_the_setting() {
    assert!(get_current_time(None, None).unwrap().ends_with("(UTC+08:00)"));

    testing::set_setting("default_timezone", "Asia/Kolkata");
    let answer = get_current_time(Some(String::new()), None).unwrap();
    assert!(answer.ends_with("(Asia/Kolkata, UTC+05:30)"), "{answer}");

    testing::set_setting("default_timezone", "nowhere");
    assert!(get_current_time(None, None).unwrap_err().contains("`default_timezone`"));
}

#[test]
fn a_call_converts_with_the_offsets_of_that_date() {
    let arguments =
        r#"{"time":"2026-07-01 09:00","from_timezone":"+8","to_timezone":"America/New_York"}"#;
    let expected = "2026-07-01 09:00:00 Wednesday (UTC+08:00) = \
                    2026-06-30 21:00:00 Tuesday (America/New_York, UTC-04:00)";
    assert_eq!(convert_time::call(arguments), Ok(vec![Content::Text(expected.into())]));
}

#[test]
fn times_are_read_as_people_type_them() {
    for (typed, expected) in [
        ("2026-03-08T14:30:15.250", "2026-03-08 14:30:15"),
        ("2026/3/8 2:30 p.m.", "2026-03-08 14:30:00"),
        ("Sunday, March 8th, 2026 at 2pm", "2026-03-08 14:00:00"),
        ("8 Mar 12am", "2026-03-08 00:00:00"),
        ("25/12/2026 noon", "2026-12-25 12:00:00"),
        ("12/25/2026", "2026-12-25 00:00:00"),
        ("2026年3月8日 星期日 下午3点半", "2026-03-08 15:30:00"),
        ("十二月二十号上午十点零五分", "2026-12-20 10:05:00"),
        ("明天晚上12点", "2026-01-17 00:00:00"),
        ("１４：３０", "2026-01-15 14:30:00"),
        ("tomorrow 9.15am", "2026-01-16 09:15:00"),
        ("2026-03-08T01:00:00Z", "2026-03-08 09:00:00"),
        ("2026-03-08 01:00 -05:00", "2026-03-08 14:00:00"),
        ("1768420800000", "2026-01-15 04:00:00"),
        ("now", "2026-01-15 04:00:00"),
    ] {
        let answer = converted(typed, "+8", "UTC").unwrap();
        assert!(answer.starts_with(expected), "{typed}: {answer}");
    }
}

#[test]
fn a_bare_time_is_today_where_it_was_read() {
    assert!(converted("9:00", "-5", "+8").unwrap().starts_with("2026-01-14 09:00:00"));
}

#[test]
fn an_unclear_time_gets_a_reason() {
    for (typed, reason) in [
        ("01/02/2026 10:00", "either the day or the month"),
        ("25/12/26", "four digits"),
        ("2026-02-30", "no such date"),
        ("25:00", "no such time"),
        ("10:61", "no such time"),
        ("Friday 3pm", "give the date"),
        ("Monday 2026-03-08", "another weekday"),
        ("9:00-10:00", "write it like"),
        ("15:00 PST", "write it like"),
        ("", "write it like"),
    ] {
        let error = converted(typed, "+8", "UTC").unwrap_err();
        assert!(error.contains(reason), "{typed}: {error}");
    }
}

#[test]
fn a_skipped_time_is_said_not_to_exist() {
    let error = converted("2026-03-08 02:30", "America/New_York", "UTC").unwrap_err();
    assert!(error.starts_with("2026-03-08 02:30:00 does not exist in America/New_York"), "{error}");
}

#[test]
fn a_repeated_time_gets_both_answers() {
    let answer = converted("2026-11-01 01:30", "America/New_York", "UTC").unwrap();
    let lines: Vec<_> = answer.lines().collect();
    assert!(lines[0].contains("happens twice"), "{answer}");
    assert!(lines[1].ends_with("UTC-04:00) = 2026-11-01 05:30:00 Sunday (UTC+00:00)"), "{answer}");
    assert!(lines[2].ends_with("UTC-05:00) = 2026-11-01 06:30:00 Sunday (UTC+00:00)"), "{answer}");
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_text_gives_an_answer_or_quotes_what_was_wrong(
        time in "\\PC{0,12}|([0-9]{1,4}|[-/:.+ 年月日点十三]|pm|mar|z){1,10}",
        from in "\\PC{1,6}|[-+][0-9]",
    ) {
        match converted(&time, &from, "UTC") {
            Ok(answer) => prop_assert!(answer.contains("(UTC+00:00)")),
            Err(error) => prop_assert!(error.contains(&time) || error.contains(&from)),
        }
    }
}
