//! Dates, timestamps and clock times, as seconds.
//!
//! Only forms with one reading are taken: `01/02/2024` is February to some and January to others.

use jiff::{
    Timestamp,
    civil::{Date, ISOWeekDate, Time, Weekday},
    fmt::temporal::Pieces,
    tz::Offset,
};

pub(crate) const DAY: f64 = 86_400.0;

/// A date, a timestamp, a week, a month or a quarter, as seconds since 1970 began.
pub fn read_date(text: &str) -> Option<f64> {
    if let Ok(pieces) = Pieces::parse(text.strip_suffix(" UTC").unwrap_or(text)) {
        let offset = pieces.to_numeric_offset().unwrap_or(Offset::UTC);
        return seconds(pieces.date(), pieces.time().unwrap_or(Time::midnight()), offset);
    }
    if let Some(first_day) = period(text) {
        return seconds(first_day, Time::midnight(), Offset::UTC);
    }
    // The third is how Stata and SAS write a date.
    const FORMATS: [&str; 7] =
        ["%Y/%m/%d", "%Y-%m-%d", "%d%b%Y", "%d-%b-%Y", "%d.%m.%Y", "%d %b %Y", "%b %d, %Y"];
    FORMATS.iter().find_map(|format| in_format(text, format))
}

/// A date in a `strptime` format, with any time of day after it.
pub(crate) fn in_format(text: &str, format: &str) -> Option<f64> {
    let (parsed, length) = jiff::fmt::strtime::BrokenDownTime::parse_prefix(format, text).ok()?;
    // A year of two digits could be the day.
    let date = parsed.to_date().ok().filter(|date| date.year() >= 1000 || format.ends_with('y'))?;
    let time = match text[length..].trim_start_matches([' ', 'T']) {
        "" if length == text.len() => 0.0,
        time => time_of_day(time)?,
    };
    Some(seconds(date, Time::midnight(), Offset::UTC)? + time)
}

/// `9:30`, `21:30:15.5` or `9:30 PM`, as seconds.
fn time_of_day(text: &str) -> Option<f64> {
    let clock = text.trim_end_matches([' ', 'A', 'P', 'M']);
    let seconds = read_duration(clock)? * if clock.matches(':').count() == 1 { 60.0 } else { 1.0 };
    match text[clock.len()..].trim() {
        "" => Some(seconds),
        "AM" => Some(seconds % (DAY / 2.0)),
        "PM" => Some(seconds % (DAY / 2.0) + DAY / 2.0),
        _ => None,
    }
}

/// The date that a number such as `202104` or `20210401` spells, as seconds.
pub(crate) fn compact_date(number: f64) -> Option<f64> {
    let digits = if number < 1e6 { 100.0 * number + 1.0 } else { number };
    let is_likely = number.fract() == 0.0 && (1900e4..2100e4).contains(&digits);
    let digits = is_likely.then_some(digits as i32)?;
    let date =
        Date::new((digits / 10_000) as i16, (digits / 100 % 100) as i8, (digits % 100) as i8);
    seconds(date.ok()?, Time::midnight(), Offset::UTC)
}

/// The first day of `2021-04`, `2021m4`, `2021Q2`, `2021-W14` or `2021-04-05/2021-04-11`.
fn period(text: &str) -> Option<Date> {
    if let Some((first, last)) = text.split_once('/') {
        return last.parse::<Date>().and(first.parse()).ok();
    }
    let (year, rest) = text.split_at_checked(4)?;
    let (mark, number) = rest.split_at(rest.find(|letter: char| letter.is_ascii_digit())?);
    let (year, number) = (year.parse().ok()?, number.parse::<i8>().ok()?);
    match mark.trim_start_matches(['-', ' ']) {
        "" if mark == "-" => Date::new(year, number, 1).ok(),
        "m" | "M" => Date::new(year, number, 1).ok(),
        "q" | "Q" => Date::new(year, number.checked_mul(3)? - 2, 1).ok(),
        "w" | "W" => ISOWeekDate::new(year, number, Weekday::Monday).ok().map(ISOWeekDate::date),
        _ => None,
    }
}

fn seconds(date: Date, time: Time, offset: Offset) -> Option<f64> {
    Some(offset.to_timestamp(date.to_datetime(time)).ok()?.as_duration().as_secs_f64())
}

/// `1:02:03.5`, `02:03` or pandas' `2 days 01:02:03`, as seconds.
pub(crate) fn read_duration(text: &str) -> Option<f64> {
    let (days, clock) = match text.split_once(" day") {
        Some((days, rest)) => {
            (days.parse::<i32>().ok()?, rest.trim_start_matches(['s', ',', ' ', '+']))
        }
        None if text.contains(':') => (0, text),
        None => return None,
    };
    let is_digits = |part: &&str| part.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'.'));
    let mut seconds = 0.0;
    for (place, part) in clock.split_terminator(':').enumerate() {
        let part = Some(part).filter(|part| place < 3 && is_digits(part))?;
        seconds = 60.0 * seconds + part.parse::<f64>().ok()?;
    }
    Some(f64::from(days) * DAY + seconds)
}

pub(crate) fn day_of_month(seconds: f64) -> Option<i8> {
    Some(Offset::UTC.to_datetime(Timestamp::from_second(seconds as i64).ok()?).day())
}

/// The inverse of [`read_date`].
pub fn write_date(seconds: f64) -> String {
    let time = Timestamp::from_microsecond((seconds * 1e6).round() as i64);
    time.map_or(seconds.to_string(), |time| time.to_string().replace("T00:00:00Z", ""))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_of_one_day_agrees() {
        let forms = "2021-04-01|2021-04-01 00:00|2021-04-01T02:00:00+02:00|2021-04-01T00:00:00.000Z|\
                     2021-04-01 00:00:00 UTC|2021/04/01|2021/4/1 0:00:00|01apr2021|01APR2021|\
                     1-Apr-2021|01.04.2021|Apr 1, 2021|2021-04|2021m4|2021Q2|2021-q2|\
                     2021-04-01/2021-04-07";
        for form in forms.split('|') {
            assert_eq!(read_date(form), Some(1_617_235_200.0), "{form}");
        }
        assert_eq!([202_104.0, 20_210_401.0].map(compact_date), [Some(1_617_235_200.0); 2]);
        assert_eq!(read_date("2021/04/01 9:30 PM"), read_date("2021-04-01T21:30"));
        assert_eq!(read_date("2021-W13"), read_date("2021-03-29"));
        assert_eq!(write_date(1_617_235_200.0), "2021-04-01");
    }

    #[test]
    fn what_has_two_readings_or_none_is_no_date() {
        for text in ["01/04/2021", "01/04/21", "01-04-21", "2021-13", "2021-02-30", "2021Q5", "é"]
        {
            assert_eq!(read_date(text), None, "{text}");
        }
    }

    #[test]
    fn clock_times_are_seconds() {
        let read = ["1:02:03.5", "02:03", "2 days 00:00:01", "3 days", "-1 days +23:00:00", "a:b"];
        let seconds = [3723.5, 123.0, 172_801.0, 259_200.0, -3600.0].map(Some);
        assert_eq!(read.map(read_duration)[..], [&seconds[..], &[None]].concat());
    }
}
