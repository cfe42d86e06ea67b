//! Formulas mean what they do in mathematics, and no text makes them panic.

use irl_formula::{Formula, MOST_BYTES, MOST_DEPTH};

fn value(text: &str) -> f64 {
    let formula: Formula = text.parse().unwrap_or_else(|error| panic!("{text}: {error}"));
    let of = |name: &String| name.chars().count() as f64;
    formula.value(&formula.names().iter().map(of).collect::<Vec<_>>())
}

#[test]
fn operators_bind_as_in_mathematics() {
    // A name stands for its length.
    for (text, wanted) in [
        ("-xx^2", -4.0),
        ("2^-1", 0.5),
        ("2^-(1+1)*4", 1.0),
        ("2 ** 3", 8.0),
        ("8/-2/2", -2.0),
        ("8/2*4", 16.0),
        ("1-2-3", -4.0),
        ("1-2+3", 2.0),
        ("1 - -2", 3.0),
        ("--+2", 2.0),
        ("-2*-3", 6.0),
        ("−2", -2.0),
        ("-(1-3)^2", -4.0),
        ("2^-abs(-2)", 0.25),
        ("-abs(1-3)^2", -4.0),
        ("exp(log(2)*3-log(4))", 2.0),
        ("1e-3*1E3 + .5", 1.5),
        ("minutes + expense + log_x", 19.0),
        ("{a b} * größe", 15.0),
        ("min(3, 1+1, 4) * max(-1, min(5, -2))", -2.0),
        ("max(1 < 2, 3 < 2)", 1.0),
        ("sqrt(max(1, 16))", 4.0),
        ("1 + 1 >= 2", 1.0),
        ("(1 == 2) + (1 != 2) + (2 <= 1) + (2 > 1)", 2.0),
        ("2^-abs(x-xx-xx)*8", 1.0),
        ("sqrt(20-2-2)", 4.0),
        ("abs(-(2-5)*2-10)", 4.0),
        ("exp(abs(1-1))+sqrt(abs(-2*8))", 5.0),
    ] {
        assert!((value(text) - wanted).abs() < 1e-12, "{text} is {}", value(text));
    }
    for text in ["log(-1)", "min(1, 0/0)", "sqrt(-1) < 1", "(0/0)^0"] {
        assert!(value(text).is_nan(), "{text}");
    }
}

#[test]
fn slopes_match_differences() {
    let text =
        "a^b / sqrt(a) - log(a * b) * exp(-b) + abs(a - 3 * b) + min(a, b)^2 + (-a)^2 * (a > b)";
    let (formula, at) = (text.parse::<Formula>().unwrap(), [1.7, 0.8]);
    for (index, slope) in formula.slopes(&at).into_iter().enumerate() {
        let moved =
            |by: f64| formula.value(&[0, 1].map(|i| at[i] + if i == index { by } else { 0.0 }));
        assert!((slope - (moved(1e-6) - moved(-1e-6)) / 2e-6).abs() < 1e-7);
    }
}

#[test]
fn faults_and_limits_are_named() {
    let nested = |depth| format!("{}1{}", "abs(".repeat(depth), ")".repeat(depth));
    let sum = |bytes: usize| "1+".repeat(bytes / 2 - 1) + "1";
    assert_eq!((value(&nested(MOST_DEPTH)), value(&sum(MOST_BYTES))), (1.0, 5000.0));
    for (text, word) in [
        ("", "missing"),
        ("a +", "at the end"),
        ("a b", "braces"),
        ("2a", "multiply"),
        ("(a", "never closed"),
        ("a)", "never opened"),
        ("sin(a)", "function"),
        ("min(a)", "two"),
        ("1,5", "point"),
        ("a = b", "=="),
        ("2^3^2", "brackets"),
        ("1 < a < 3", "(a < b)"),
        (&nested(MOST_DEPTH + 1), "limit"),
        (&sum(MOST_BYTES + 2), "limit"),
    ] {
        let refusal = text.parse::<Formula>().unwrap_err().to_string();
        assert!(refusal.contains(word), "{refusal}");
    }
}

#[test]
fn no_short_text_panics() {
    let pieces = ["é", "2e", "-", "^", "*", "(", ")", "min(", "log(", ",", "{", "<"];
    let mut accepted = 0;
    for code in 0..pieces.len().pow(5) {
        let text: String =
            (0..5).map(|at| pieces[code / pieces.len().pow(at) % pieces.len()]).collect();
        if let Ok(formula) = text.parse::<Formula>() {
            accepted += formula.slopes(&[0.5]).len();
        }
    }
    assert!(accepted > 100);
}
