use pooka_plugin_sdk::serde_json::json;
use pooka_plugin_sdk::{Content, Tool};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::compose::{self, Parts};
use crate::{build_commit_message, check, check_commit_message};

/// Each expected problem is its line, whether it is an error, and some of its text.
#[track_caller]
fn assert_problems(message: &str, expected: &[(usize, bool, &str)]) {
    let review = check::message(message);
    assert_eq!(review.problems.len(), expected.len(), "{message}\n{review}");
    for (problem, (line, is_error, text)) in review.problems.iter().zip(expected) {
        assert_eq!((problem.line, problem.is_error), (*line, *is_error), "{message}\n{review}");
        assert!(problem.text.contains(text), "{message}\n{review}");
    }
}

#[test]
fn untidy_parts_become_a_tidy_message() {
    let arguments = json!({
        "type": "Feat", "scope": "(上传)", "subject": "feat: 支持断点续传。",
        "body": "\r\nFirst line. \r\n\r\n  - indented\r\n",
        "breaking_change": "clients must send\na checksum",
        "footers": ["Closes #12", "See also：#9", ""],
    });
    let expected = "feat(上传)!: 支持断点续传\n\nFirst line.\n\n  - indented\n\n\
                    BREAKING CHANGE: clients must send a checksum\nCloses #12\nSee-also: #9";
    assert_eq!(
        build_commit_message::call(&arguments.to_string()),
        Ok(vec![Content::Text(expected.into())])
    );
}

#[test]
fn saying_that_nothing_breaks_is_not_a_breaking_change() {
    let built = build_commit_message("fix", "close it", None, None, Some("None.".into()), None);
    assert_eq!(built, Ok("fix: close it".into()));
}

#[test]
fn advice_follows_a_built_message() {
    let built = build_commit_message("wip", "try it", None, None, None, None).unwrap();
    assert!(built.starts_with("wip: try it\n\n---"), "{built}");
    assert!(built.contains("Advice, line 1: `wip` is an unusual type"), "{built}");
}

#[test]
fn parts_that_cannot_be_tidied_are_refused() {
    let footers = ["just words".to_owned()];
    let good = || Parts { kind: "fix", subject: "close it", ..Parts::default() };
    for (parts, reason) in [
        (Parts { kind: "修复", ..good() }, "one English word"),
        (Parts { subject: " ", ..good() }, "add a subject"),
        (Parts { scope: "a)b", ..good() }, "one pair of brackets"),
        (Parts { breaking_change: "true", ..good() }, "what users have to change"),
        (Parts { footers: &footers, ..good() }, "`just words` is not a footer"),
    ] {
        let error = compose::message(&parts).unwrap_err();
        assert!(error.contains(reason), "{error}");
    }
}

#[test]
fn valid_messages_have_no_problems() {
    for message in [
        "fix: close the file",
        "fix(std::io): handle f(x): again",
        "\u{feff}docs(说明): 补充安装步骤\r\n\r\n正文：第一段。\r\n\r\nRefs: #1\r\n",
        "perf: cache it\n\nhttps://example.com/why\n\nAs seen in #3",
        "fix: a\n\nNote: a value may\nrun on\nCloses #4",
    ] {
        assert_eq!(check_commit_message(message), "Valid.", "{message}");
    }
}

#[test]
fn each_way_to_declare_a_breaking_change_is_seen() {
    for message in [
        "feat(api)!: drop v1",
        "feat: drop v1\r\n\r\nBREAKING CHANGE: use v2",
        "feat: drop v1\n\nWhy.\n\nRefs: #1\nBREAKING-CHANGE: use v2",
    ] {
        assert_eq!(check_commit_message(message), "Valid. It declares a breaking change.");
    }
}

#[test]
fn each_mistake_in_the_first_line_is_named() {
    for (message, text) in [
        (" \n", "empty"),
        ("closed the file", "start with a type"),
        ("修复: 关闭文件", "one English word"),
        ("fix:close", "space after the colon"),
        ("fix: ", "add a subject"),
        ("fix (io): close", "remove the spaces"),
        ("fix(): close", "name a scope"),
        ("fix(io: close", "one pair of brackets"),
        ("fix!(io): close", "just before the colon"),
    ] {
        assert_problems(message, &[(1, true, text)]);
    }
}

#[test]
fn all_problems_are_listed_together() {
    assert_problems(
        "Fix（登录）：修复超时。\r\n正文\r\n\r\nSee also: #2\r\nbreaking change: 需重新登录",
        &[
            (1, true, "wide forms"),
            (1, false, "lower case"),
            (1, true, "space after the colon"),
            (1, false, "full stop"),
            (2, true, "blank line"),
            (4, false, "`See-also: #2`"),
            (5, true, "`BREAKING CHANGE: 需重新登录`"),
        ],
    );
}

#[test]
fn a_breaking_change_must_be_a_described_footer() {
    assert_problems("fix: a\n\nBREAKING CHANGE:", &[(3, true, "say what breaks")]);
    assert_problems("fix: a\n\nWhy.\nBREAKING CHANGE: b", &[(4, true, "blank line")]);
}

#[test]
fn a_chinese_character_counts_as_two_columns() {
    assert_problems(&format!("fix: {}", "改".repeat(33)), &[]);
    assert_problems(&format!("fix: {}", "改".repeat(34)), &[(1, false, "73 columns")]);
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn sound_parts_build_a_message_that_passes_the_check(
        kind in "[a-zA-Z]{1,8}",
        scope in "[a-z界面:/ ]{0,8}",
        subject in "[0-9改]\\PC{0,40}",
        body in "(\\PC{0,20}\r?\n){0,4}",
        breaking_change in "(must \\PC{1,20})?",
        footers in prop::collection::vec("(Refs|See also)(: |：)[a-z#0-9]{1,6}", 0..3),
    ) {
        let parts = Parts {
            kind: &kind,
            scope: &scope,
            subject: &subject,
            body: &body,
            breaking_change: &breaking_change,
            footers: &footers,
        };
        let (message, _) = compose::message(&parts).unwrap();
        let review = check::message(&message.replace('\n', "\r\n"));
        prop_assert!(review.is_valid(), "{}", review);
        prop_assert_eq!(review.is_breaking, !breaking_change.is_empty());
    }

    #[test]
    fn any_text_gets_problems_on_lines_that_exist(text in "(\\PC|[():：（）! #\r\n]|fix){0,30}") {
        let last_line = text.lines().count().max(1);
        for problem in check::message(&text).problems {
            prop_assert!((1..=last_line).contains(&problem.line));
        }
    }
}
