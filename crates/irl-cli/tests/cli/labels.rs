//! Labels cannot drive a terminal or break a page.

use crate::Sandbox;

#[test]
fn control_characters_are_spelt_out_everywhere() {
    const MARK: &str = "\u{1b}[2J\u{9b}\u{7f}\u{7}x";
    let sandbox = Sandbox::with("machines");
    let marked = |text: &str| {
        let words = ["worn", "service", "wear", "partial"];
        words
            .iter()
            .fold(text.to_owned(), |text, word| text.replace(word, &format!("{word}{MARK}")))
    };
    for table in ["log.csv", "features.csv", "transitions.csv"] {
        sandbox.write(table, marked(&sandbox.read(table)));
    }
    let places = "state,x,y\nnew,0,0\ngood,1,0\nworn,2,0\npoor,3,0\nfailing,4,0\n";
    sandbox.write("places.csv", marked(places));
    sandbox.edit("problem.toml", "features =", "positions = 'places.csv'\nfeatures =");

    let mut shown = Vec::new();
    for method in ["serd", "gpirl"] {
        for command in [
            &*format!("fit . --method {method} --out model.irl --report page.html"),
            "solve . --model model.irl",
            "solve . --model model.irl --long-run",
            "solve . --model model.irl --start nowhere",
        ] {
            for json in ["", "--json"] {
                let run = sandbox.run(&format!("{command} {json}"));
                shown.push(run.out + &run.err);
            }
        }
        shown.push(sandbox.read("page.html"));
    }
    shown.push(sandbox.done("posterior . --model model.irl").out);
    for text in shown {
        assert!(text.contains("[2J"), "{text}");
        assert!(!text.contains(|letter: char| letter.is_control() && letter != '\n'), "{text:?}");
    }
    assert!(sandbox.json("solve . --model model.irl")["values"][marked("worn")].is_number());
}
