//! Numbers as people read them.

/// A number with so many decimals, a true minus sign, and commas between thousands.
pub fn fixed(value: f64, decimals: usize) -> String {
    if value.is_nan() {
        return "–".into();
    }
    let mut text =
        if value.is_finite() { format!("{:.decimals$}", value.abs()) } else { "∞".into() };
    let whole_digits = text.bytes().take_while(u8::is_ascii_digit).count();
    for place in (3..whole_digits).step_by(3) {
        text.insert(whole_digits - place, ',');
    }
    let rounds_to_zero = text.chars().all(|character| "0.".contains(character));
    if value < 0.0 && !rounds_to_zero { format!("−{text}") } else { text }
}

/// A number with at least so many significant digits, and an exponent only if it is extreme.
pub fn significant(value: f64, digits: usize) -> String {
    if !value.is_normal() {
        fixed(value, 0)
    } else if (0.99e-4..1e9).contains(&value.abs()) {
        fixed(value, (digits as f64 - 1.0 - value.abs().log10().floor()).max(0.0) as usize)
    } else {
        format!("{value:.*e}", digits.saturating_sub(1)).replace('-', "−")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_keep_their_sign_and_digits() {
        let texts = [10.07494, -1234567.8, -0.00123456, 2.5e-7, 0.0, f64::NEG_INFINITY]
            .map(|value| significant(value, 4));
        assert_eq!(texts, ["10.07", "−1,234,568", "−0.001235", "2.500e−7", "0", "−∞"]);
        assert_eq!(fixed(-0.0001, 2), "0.00");
    }
}
