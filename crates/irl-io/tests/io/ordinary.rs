//! Tables as people save them give the clean file's problem.

use crate::{Files, fingerprint, fixture, read, trips, with_tables};

fn each_line(text: &str, change: impl Fn(usize, &str) -> String) -> Vec<u8> {
    text.lines().enumerate().map(|(row, line)| change(row, line) + "\n").collect::<String>().into()
}

fn each_cell(text: &str, change: impl Fn(usize, &str) -> String) -> Vec<u8> {
    each_line(text, |row, line| {
        line.split(',').map(|cell| change(row, cell)).collect::<Vec<_>>().join(",")
    })
}

fn aligned(text: &str, start: impl Fn(usize) -> String) -> Vec<u8> {
    each_line(text, |row, line| {
        let cells = line.split(',').map(|cell| if cell.is_empty() { "NA" } else { cell });
        cells.fold(start(row), |line, cell| format!("{line}{cell:>12}"))
    })
}

fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(bytes).collect()
}

#[test]
fn every_ordinary_form_gives_the_clean_result() {
    type Form = (&'static str, fn(&str) -> Vec<u8>);
    let forms: [Form; 26] = [
        ("bars", |text| text.replace(',', " | ").into()),
        ("single spaces", |text| text.replace(',', " ").into()),
        ("aligned columns", |text| aligned(text, |_| String::new())),
        ("R's row names", |text| {
            aligned(text, |row| if row == 0 { String::new() } else { format!("\"{row}\"") })
        }),
        ("NumPy's comment mark", |text| {
            aligned(text, |row| if row == 0 { "#" } else { "" }.into())
        }),
        ("gzip", |text| {
            let mut packed = flate2::write::GzEncoder::new(Vec::new(), Default::default());
            std::io::Write::write_all(&mut packed, text.as_bytes()).unwrap();
            packed.finish().unwrap()
        }),
        ("Stata's point", |text| {
            each_cell(text, |_, cell| if cell.is_empty() { "." } else { cell }.into())
        }),
        ("fractions", |text| text.replace("0.875", "7/8").replace("-0.25", "-1 / 4").into()),
        ("exponents in labels", |text| match text.contains("next_state") {
            true => text.into(),
            false => each_cell(text, |_, cell| {
                cell.parse::<u8>().map_or(cell.into(), |whole| format!("{whole}.000e+00"))
            }),
        }),
        ("semicolons", |text| text.replace(',', ";").into()),
        ("decimal commas", |text| text.replace(',', ";").replace('.', ",").into()),
        ("tabs", |text| text.replace(',', "\t").into()),
        ("a byte order mark", |text| format!("\u{feff}{text}").into()),
        ("Excel's Unicode text", |text| {
            utf16(&text.replace(',', "\t").replace('\n', "\r\n"), u16::to_le_bytes)
        }),
        ("big-endian UTF-16", |text| utf16(text, u16::to_be_bytes)),
        ("carriage returns", |text| text.trim_end().replace('\n', "\r").into()),
        ("titles and blank rows", |text| {
            format!("sep=,\nState\n,,\n\n{}", text.replace('\n', "\n\n,,\n")).into()
        }),
        ("padding", |text| each_cell(text, |_, cell| format!(" {cell}\u{a0}"))),
        ("capitals", |text| {
            each_cell(text, |row, cell| {
                if row == 0 { cell.to_uppercase().replace('_', " ") } else { cell.into() }
            })
        }),
        ("an index", |text| {
            each_line(
                text,
                |row, line| if row == 0 { format!("\"\",{line}") } else { format!("{row},{line}") },
            )
        }),
        ("a saved index", |text| {
            each_line(text, |row, line| {
                if row == 0 { format!("Unnamed: 0,{line},") } else { format!("{row},{line},") }
            })
        }),
        ("quotes", |text| each_cell(text, |_, cell| format!("\"{cell}\""))),
        ("NA", |text| each_cell(text, |_, cell| if cell.is_empty() { "NA" } else { cell }.into())),
        ("floats for labels", |text| {
            if text.starts_with("state,action") {
                text.replace("go,2,", "go,2.0,").into()
            } else {
                each_cell(text, |_, cell| {
                    cell.parse::<u8>().map_or(cell.into(), |whole| format!("{whole}.0"))
                })
            }
        }),
        ("truth values", |text| text.replace(",1\n", ",TRUE\n").replace(",0,", ",False,").into()),
        ("decomposed accents", |text| {
            if text.contains("next_state") {
                text.into()
            } else {
                text.replace('é', "e\u{301}").into()
            }
        }),
    ];
    let clean = read(&trips()).unwrap();
    for (name, form) in forms {
        let problem =
            read(&with_tables(&trips(), form)).unwrap_or_else(|error| panic!("{name}: {error}"));
        assert_eq!(fingerprint(&problem), fingerprint(&clean), "{name}");
        assert_eq!(
            (problem.states(), problem.positions()),
            (clean.states(), clean.positions()),
            "{name}"
        );
    }
}

fn garden_with(name: &str, text: &str) -> Files {
    let mut files = fixture("garden");
    files.push((name.into(), text.into()));
    files
}

#[test]
fn a_number_with_three_decimals_is_read_only_where_the_table_shows_how() {
    let last_feature = |rows: &str| {
        let problem = read(&garden_with("features.csv", rows)).ok()?;
        problem.environment().features.table()?.last().copied()
    };
    assert_eq!(last_feature("state,sun\n1,0\n2,0\n3,1.234"), Some(1.234));
    assert_eq!(last_feature("state;sun\n1;0\n2;0,5\n3;1,234"), Some(1.234));
    assert_eq!(last_feature("state;sun\n1;0\n2;0.5\n3;1.234"), Some(1.234));
    assert_eq!(last_feature("state;sun\n1;0\n2;0\n3;1,234"), None);
    assert_eq!(last_feature("state;sun\n1;0\n2;0\n3;1.234"), None);
    assert_eq!(last_feature("state\tsun\n1\t0\n2\t0,5\n3\t1.234"), None);
    assert_eq!(last_feature("state\tsun\n1\t0\n2\t0.5\n3\t1,234"), None);
}

#[test]
fn declared_labels_are_taken_as_they_stand() {
    let clean = fingerprint(&read(&fixture("garden")).unwrap());
    let rename = |pairs: [(&'static str, &'static str); 2]| {
        with_tables(&fixture("garden"), move |text| {
            each_cell(text, |_, cell| {
                pairs.iter().find(|(old, _)| *old == cell).map_or(cell, |(_, new)| new).into()
            })
        })
    };
    for pairs in [[("wait", "NA"), ("2", "NA")], [("2", "1.0"), ("3", "01")]] {
        assert_eq!(fingerprint(&read(&rename(pairs)).unwrap()), clean);
    }
}

#[test]
fn without_transitions_the_successors_are_those_seen() {
    let problem =
        "discount = 0.9\ndemonstrations = \"demonstrations.csv\"\nfeatures = \"features.csv\"\n";
    let inferred = read(&garden_with("problem.toml", problem)).unwrap();
    let listed =
        "state,action,next_state\n1,go,1\n1,go,2\n1,wait,1\n2,go,3\n2,wait,2\n3,go,1\n3,wait,3\n";
    assert_eq!(inferred.mdp(), read(&garden_with("transitions.csv", listed)).unwrap().mdp());
}

#[test]
fn a_long_file_loses_no_row_and_no_line_number() {
    let rows = "a,1,go\r\n".repeat(200_000);
    let with_ending = |ending: &str| {
        read(&garden_with("demonstrations.csv", &format!("episode,state,action\r\n{rows}{ending}")))
    };
    assert_eq!(with_ending("").unwrap().demonstrations().unwrap().choices(), 200_000);
    for ending in ["a,1,gone", "a,1,\"go", "a,1,go,,more"] {
        assert!(with_ending(ending).unwrap_err().to_string().contains(".csv:200002: "), "{ending}");
    }
    for runaway in [format!("a,1,\"{}", rows.repeat(4)), format!("a,1,{}", "x".repeat(5 << 20))] {
        let message = with_ending(&runaway).unwrap_err().to_string();
        assert!(message.contains(".csv:200002: this row is longer than the limit"), "{message}");
    }
}

#[test]
fn stray_quotes_swallow_no_row() {
    let with_notes = |[first, second, third]: [&str; 3]| {
        let rows = format!("a,1,go,{first}\na,2,go,{second}\na,3,go,{third}\n");
        let text = format!("episode,state,action,note\n{rows}");
        let choices = |problem: irl::Problem| problem.demonstrations().unwrap().choices();
        read(&garden_with("demonstrations.csv", &text)).map(choices).map_err(|why| why.to_string())
    };
    assert_eq!(with_notes(["6\" tall", "\"Weather:\ncold, wet, windy, dark\"", ""]), Ok(3));
    let ditto_marks = with_notes(["sunny", "\"", "\""]).unwrap_err();
    assert!(
        ditto_marks.contains(".csv:3: a quote opens here and closes on line 4"),
        "{ditto_marks}"
    );
    let open = with_notes(["then a blank line\n", "\"", ""]).unwrap_err();
    assert!(open.contains(".csv:4: a quote opens here and never"), "{open}");
}

#[test]
fn a_letter_cut_in_two_by_a_separator_is_not_text() {
    let mut files = fixture("garden");
    files.push(("demonstrations.csv".into(), b"episode,state,action\na,\xc3,\xa9\n".into()));
    assert!(read(&files).unwrap_err().to_string().contains(".csv:2: this is not Unicode"));
}

#[test]
fn new_demonstrations_replace_the_goals_of_the_old() {
    let column = |cell| irl::Column::text([cell]);
    let mut table = irl::Frame::new("other")
        .with("episode", column("a"))
        .with("state", column("1"))
        .with("action", column("go"));
    let goals = |problem: &irl::Problem| -> Vec<String> {
        problem.goals().iter().map(|&goal| problem.state_label(goal as usize).into()).collect()
    };
    let problem = read(&trips()).unwrap();
    assert_eq!(goals(&problem), ["3", "港"]);
    // The harbour has no actions, so it can only be a goal.
    assert_eq!(goals(&problem.with_demonstrations(&mut table, irl::Keep::Counts).unwrap()), ["港"]);
}

#[test]
fn each_table_is_found_in_a_workbook() {
    let [book, clean] = ["workbook", "garden"].map(|name| read(&fixture(name)).unwrap());
    assert_eq!(fingerprint(&book), fingerprint(&clean));
}

#[test]
fn a_label_declared_with_an_exponent_is_found_without() {
    let declared = with_tables(&fixture("garden"), |text| {
        let large = if text.contains("next_state") { "1e+05" } else { "100000" };
        each_cell(text, |_, cell| if cell == "3" { large } else { cell }.into())
    });
    assert_eq!(
        fingerprint(&read(&declared).unwrap()),
        fingerprint(&read(&fixture("garden")).unwrap())
    );
}

#[test]
fn other_encodings_are_named_unless_their_letters_are_ignored() {
    let with = |keys: &str, log: &[u8]| {
        let mut files = garden_with("demonstrations.csv", "");
        files.last_mut().unwrap().1.extend(log);
        files.iter_mut().find(|file| file.0 == "problem.toml").unwrap().1.extend(keys.bytes());
        read(&files).map(|problem| problem.demonstrations().unwrap().episode_count())
    };
    assert_eq!(with("", b"episode,state,action,\xe9t\xe9\na,1,go,caf\xe9\n"), Ok(1));
    let two = b"episode,state,action\ncaf\xe9,1,go\ncaf\xe8,1,go\n";
    assert!(with("", two).unwrap_err().to_string().contains("encoding = "));
    assert_eq!(with("encoding = \"latin-1\"", two), Ok(2));
    assert!(with("encoding = \"runes\"", two).unwrap_err().to_string().contains("no encoding"));
}

#[test]
fn a_refusal_names_the_real_cause() {
    let log = "demonstrations.csv";
    for (name, text, cause) in [
        (log, "PAR1\x15\x04\0", "read_parquet"),
        (log, "<stata_dta><header>\0", "read_stata"),
        (log, "PK\x03\x04 and no more", "archive"),
        (log, "a,1,go\na,2,go\n", "there is no header"),
        (log, "a,one,go\na,two,go\n", "there is no header"),
        (log, "who,left,left,right,right\nepisode,state,action,state,action\n", "several rows"),
        (log, "episode,step,state,action\nid,s,zone,kind\na,1,1,go\n", "second header row"),
        (log, "episode  step  state  action\n      a            1      go\n", "fewer cells"),
        ("transitions.csv", "state,action,next_state\n1,*,1\n", "no wildcard"),
        ("transitions.csv", "state,action,next_state\n1,go,.\n.,go,1\n", "Stata"),
        ("features.csv", "state,sun,remark\n1,0,shady\n", "`ignore`"),
        ("problem.toml", "discount = 0.9\ntransitions = \"C:\\Users\\a.csv\"", "backslash"),
        ("problem.toml", "discount = 0.9\ntransitions = \"my\\data.csv\"", "backslash"),
        ("problem.toml", "discount = 0.9\ntransitions = \"my\\table.csv\"", "backslash"),
    ] {
        let message = read(&garden_with(name, text)).unwrap_err().to_string();
        assert!(message.contains(cause), "{text}: {message}");
    }
}
