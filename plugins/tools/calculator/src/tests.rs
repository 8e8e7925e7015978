use pooka_plugin_sdk::{Content, Tool};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::{calculator, functions};

#[track_caller]
fn assert_values(cases: &[(&str, &str)]) {
    for (expression, value) in cases {
        assert_eq!(calculator(expression), Ok(format!("{expression} = {value}")));
    }
}

#[track_caller]
fn assert_refused(expression: &str, cause: &str) {
    let error = calculator(expression).unwrap_err();
    assert!(error.contains(cause), "{expression}: {error}");
}

#[test]
fn a_call_gives_the_expression_and_its_value() {
    assert_eq!(
        calculator::call(r#"{"expression":" 1234 * 5678 = ?"}"#),
        Ok(vec![Content::Text("1234 * 5678 = 7006652".into())])
    );
}

#[test]
fn operators_have_their_usual_precedence() {
    assert_values(&[
        ("2 + 3 * 4", "14"),
        ("10 - 4 - 3", "3"),
        ("{[2 + 3] * (4 - 1)} / 2", "7.5"),
        ("2 ** 3 ^ 2", "512"),
        ("-2**2", "-4"),
        ("(-2)**2", "4"),
        ("2**-2", "0.25"),
        ("2 * -3", "-6"),
        ("-7 % 3", "2"),
        ("7 % -3", "-2"),
        ("-7 // 2", "-4"),
        ("2 * 3!", "12"),
    ]);
}

#[test]
fn integers_and_decimals_are_exact() {
    assert_values(&[
        ("2**100", "1267650600228229401496703205376"),
        ("0.1+0.2", "0.3"),
        ("0.1+0.2-0.3", "0"),
        ("1/3*3", "1"),
        ("1e20 + 1", "100000000000000000001"),
        ("5.5 % 0.2", "0.1"),
        ("1000! / 999!", "1000"),
        ("sqrt(1e40)", "100000000000000000000"),
        ("round(2.675, 2)", "2.68"),
    ]);
}

#[test]
fn six_decimals_are_shown_and_a_tiny_result_is_not_zero() {
    assert_values(&[
        ("-2/3", "-0.666667"),
        ("0.9999999", "1"),
        ("1e-6", "0.000001"),
        ("1/3e9", "3.333333e-10"),
        ("-9.9999999e-9", "-1e-8"),
        ("1e-400", "1e-400"),
        ("exp(100)", "2.688117e43"),
    ]);
}

#[test]
fn functions_and_constants_give_known_values() {
    assert_values(&[
        ("sqrt(2)", "1.414214"),
        ("sqrt(2)**2 - 2", "0"),
        ("sin(pi)", "0"),
        ("cos(60°)", "0.5"),
        ("degrees(atan(1))", "45"),
        ("ln(e)", "1"),
        ("ln(1 + 1e-20)", "1e-20"),
        ("floor(log(1000, 10))", "3"),
        ("(-8)^(1/3)", "-2"),
        ("(-1)^(10^20 + 1)", "-1"),
        ("1.0001**10000", "2.718146"),
        ("gcd(12, -18) + lcm(4, 6)", "18"),
        ("max(1, 5, 3) - min(4, 2)", "3"),
        ("mean(1, 2, 6)", "3"),
        ("Math.PI", "3.141593"),
    ]);
}

#[test]
fn every_name_offered_in_an_error_exists() {
    for name in functions::KNOWN_NAMES.split(", ") {
        let known =
            functions::constant(name).is_some() || functions::Function::named(name).is_some();
        assert!(known, "{name}");
    }
}

#[test]
fn everyday_notation_is_understood() {
    assert_values(&[
        ("（１２＋３．５）×２", "31"),
        ("【8−2】÷4", "1.5"),
        ("1,234,567.5 + 1_000", "1235567.5"),
        ("sqrt(10,000)", "100"),
        ("max(100,200)", "200"),
        ("3 x 4", "12"),
        ("0x10", "16"),
        ("2(3 + 4)", "14"),
        ("2π", "6.283185"),
        ("√9 + 4²", "19"),
        ("200 * 15% + 1", "31"),
        ("17 mod 5", "2"),
    ]);
    assert_eq!(calculator("１＋１＝"), Ok("１＋１ = 2".into()));
}

#[test]
fn doubtful_notation_is_not_guessed_at() {
    assert_refused("1,23 + 1", "found `,` at position 2");
    assert_refused("0,125", "found `,` at position 2");
    assert_refused("max(1,500, 2)", "thousands or a new argument");
    assert_refused("log(1,000)", "thousands or a new argument");
    assert_refused("10%-3", "a percentage or a remainder");
    assert_refused("2x + 1", "unknown name `x` at position 2");
}

#[test]
fn an_error_names_its_cause_and_position() {
    assert_refused("１ ÷ (2 - 2)", "division by zero at position 3");
    assert_refused("5 % 0", "division by zero at position 3");
    assert_refused("0 ** -1", "division by zero at position 3");
    assert_refused("1 + foo(2)", "unknown name `foo` at position 5");
    assert_refused("2 * (3 + 4", "unclosed `(` at position 5");
    assert_refused("2 +", "expected a number but the expression ends at position 4");
    assert_refused("1 2", "expected an operator but found `2` at position 3");
    assert_refused("sqrt(-1)", "not a real number at position 1");
    assert_refused("sqrt(1, 2)", "takes one argument");
    assert_refused("tan(90°)", "undefined");
    assert_refused("2.5!", "whole number");
    assert_refused(" = ", "empty");
}

#[test]
fn oversized_work_is_refused() {
    for expression in ["9**9**9", "1e999999999999", "99999!", "1e3000 * 1e3000", "exp(-1000)"] {
        assert_refused(expression, "too large or too small");
    }
    assert_refused(&"(".repeat(500), "nesting deeper than 64 levels");
    assert_refused(&"1+".repeat(501), "over 1000 characters");
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_text_gives_a_value_or_a_located_error(
        text in "\\PC{0,20}|([0-9]{1,3}|[-+*/%^!().,_ex°√ ]|sqrt\\(|max\\(|round\\(|pi){1,12}"
    ) {
        match calculator(&text) {
            Ok(answer) => prop_assert!(answer.ends_with(|c: char| c.is_ascii_digit())),
            Err(error) => prop_assert!(error.contains("position") || error.contains("empty")),
        }
    }

    #[test]
    fn integer_arithmetic_matches_the_machine(a in any::<i64>(), b in any::<i64>(), c in 1..i64::MAX) {
        let expression = format!("{a} * {b} - {a} % {c}");
        let value = i128::from(a) * i128::from(b) - i128::from(a.rem_euclid(c));
        prop_assert_eq!(calculator(&expression), Ok(format!("{expression} = {value}")));
    }
}
