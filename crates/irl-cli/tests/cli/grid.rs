//! From images and tracks to a fit.

use image::{GrayImage, ImageBuffer, Luma, Rgb, RgbImage, Rgba, RgbaImage};

use crate::{Sandbox, assert_near, number};

/// A scene of 5 x 3 cells of 10 pixels, with a wall down the middle that is open at the bottom.
fn courtyard() -> Sandbox {
    let sandbox = Sandbox::empty();
    let save = |name: &str, level: fn(u32, u32) -> u8| {
        GrayImage::from_fn(50, 30, |x, y| Luma([level(x / 10, y / 10)]))
            .save(sandbox.path(name))
            .unwrap();
    };
    save("scene.png", |column, _| 50 * column as u8);
    save("wall.png", |column, row| if column == 2 && row < 2 { 255 } else { 0 });
    save("slope.png", |_, row| 51 * row as u8);
    sandbox
}

fn states(sandbox: &Sandbox) -> String {
    let table = sandbox.read("out/demonstrations.csv");
    table.lines().skip(1).map(|row| row.split(',').nth(2).unwrap()).collect::<Vec<_>>().join(" ")
}

#[test]
fn skipped_cells_are_filled_in_and_lost_points_counted() {
    let sandbox = courtyard();
    sandbox.write("tracks.csv", "episode,x,y\na,5,5\na,6,6\na,NA,NA\na,45,25\na,45,30\n");
    let grid = "grid --image scene.png --cell 10 --tracks tracks.csv --out out --overwrite";
    let warnings = sandbox.done(grid).err;
    assert!(
        warnings.contains("off the 50 x 30 map, left out: 1")
            && warnings.contains("shortest way: 3"),
        "{warnings}"
    );
    assert_eq!(states(&sandbox).split(' ').count(), 5);
    sandbox.done(&format!("{grid} --moves 4"));
    assert_eq!(states(&sandbox).split(' ').count(), 7);

    sandbox.write("tracks.csv", "episode,x,y\na,15,5\na,25,5\na,35,5\n");
    assert!(
        sandbox
            .done(&format!("{grid} --blocked wall.png"))
            .err
            .contains("blocked cells, left out: 1")
    );
    assert_eq!(states(&sandbox), "x1y0 x1y1 x1y2 x2y2 x3y2 x3y1 x3y0");
}

#[test]
fn layers_and_classes_become_features() {
    let sandbox = courtyard();
    let classes =
        RgbImage::from_fn(50, 30, |x, _| Rgb(if x < 10 { [255, 0, 0] } else { [0, 0, 0] }));
    classes.save(sandbox.path("classes.png")).unwrap();
    sandbox.done(
        "grid --image scene.png --cell 10 --layer slope=slope.png --classes classes.png --out out",
    );
    let table = sandbox.read("out/features.csv");
    assert!(table.starts_with("state,action,length,brightness,class_ff0000,slope\n"), "{table}");
    let row = table.lines().find_map(|row| row.strip_prefix("x0y0,south-east,")).unwrap();
    for (cell, per_length) in row.split(',').zip([1.0, -100.0 / 255.0, 0.8, -0.2]) {
        assert_near(cell.parse().unwrap(), per_length * 2f64.sqrt(), 1e-5);
    }
}

#[test]
fn unusable_images_are_refused() {
    let sandbox = courtyard();
    GrayImage::new(70_000, 1).save(sandbox.path("long.png")).unwrap();
    sandbox.write("text.png", "not an image");
    for (arguments, cause) in [
        ("--image long.png --cell 10", "past the limit"),
        ("--image text.png --cell 10", "not a readable"),
        ("--image scene.png --cell 0", "--cell is 0"),
        ("--image scene.png --cell 10 --layer length=slope.png", "another name"),
    ] {
        assert!(
            sandbox.refused(&format!("grid --out out {arguments}")).contains(cause),
            "{arguments}"
        );
    }
}

const PARK: &str = "grid --image scene.png --cell 8 --tracks changed.csv --out out --overwrite";

/// Rewrites the park's tracks from each row's number, episode, step, x and y.
fn rewrite(sandbox: &Sandbox, header: &str, row: impl Fn(usize, [f64; 4]) -> String) {
    let numbers = |line: &str| Vec::from_iter(line.split(',').map(|cell| cell.parse().unwrap()));
    let table = sandbox.read("tracks.csv");
    let rows = table
        .lines()
        .skip(1)
        .enumerate()
        .map(|(at, line)| row(at, numbers(line).try_into().unwrap()) + "\n");
    sandbox.write("changed.csv", format!("{header}\n") + &rows.collect::<String>());
}

fn traced(sandbox: &Sandbox, flags: &str) -> (String, String) {
    let warnings = sandbox.done(&format!("{PARK} {flags}")).err;
    (sandbox.read("out/demonstrations.csv"), warnings)
}

#[test]
fn false_points_count_as_lost_ones() {
    let sandbox = Sandbox::with("park");
    // Single points and runs of three, which also fall on the ends of tracks.
    let is_lost = |at: usize| at.is_multiple_of(19) || at % 101 < 3;
    let with = |lost: &dyn Fn(f64, f64) -> String| {
        rewrite(&sandbox, "episode,step,x,y", |at, [episode, step, x, y]| {
            format!(
                "{episode},{step},{}",
                if is_lost(at) { lost(x, y) } else { format!("{x},{y}") }
            )
        });
        traced(&sandbox, "")
    };
    let (empty, warnings) = with(&|_, _| ",".into());
    let count =
        warnings.split("without a position, left out: ").nth(1).unwrap().lines().next().unwrap();
    assert!(
        !warnings.contains("reaches") && warnings.contains("no way was filled in"),
        "{warnings}"
    );
    for mark in ["-,-", "inf,inf", "0,0", "9999,9999"] {
        let (table, warnings) = with(&|_, _| mark.into());
        assert!(
            table == empty && warnings.contains(&format!("left out: {count}\n")),
            "{mark}: {warnings}"
        );
    }
    assert!(with(&|x, y| format!("{},{y}", (x + 120.0) % 240.0)).1.contains("reaches, left out"));
    assert!(!traced(&sandbox, "--max-step inf").1.contains("reaches"));
}

#[test]
fn times_and_units_change_nothing_once_they_are_named() {
    let sandbox = Sandbox::with("park");
    rewrite(&sandbox, "episode,step,x,y", |_, [episode, step, x, y]| {
        format!("{episode},{step},{x},{y}")
    });
    let (clean, warnings) = traced(&sandbox, "");
    assert!(!warnings.contains("reaches") && !warnings.contains("implausible"), "{warnings}");
    rewrite(&sandbox, "episode,step,x,y", |_, [episode, step, x, y]| {
        format!("{episode},2024-03-01T10:{step:02}:00,{x},{y}")
    });
    assert!(traced(&sandbox, "").0 == clean);

    for scale in [16.0, 2.0, 0.25] {
        rewrite(&sandbox, "episode,x,y", |_, [episode, _, x, y]| {
            format!("{episode},{},{}", x / scale, y / scale)
        });
        assert!(sandbox.refused(PARK).contains("--scale"));
        assert!(traced(&sandbox, &format!("--scale {scale}")).0 == clean);
    }

    sandbox.write("changed.csv", "frame,x,y\n3,100,100\n2,108,100\n1,116,100\n0,124,100\n");
    assert!(sandbox.refused(PARK).contains("newest"));
    traced(&sandbox, "--columns step=frame");
    assert_eq!(states(&sandbox), "x15y12 x14y12 x13y12 x12y12");
    traced(&sandbox, "--ignore frame");
    assert_eq!(states(&sandbox), "x12y12 x13y12 x14y12 x15y12");
}

#[test]
fn rare_dashes_are_not_false_jumps() {
    let sandbox = Sandbox::with("park");
    let rest_and_dash =
        |y: u32| (0..205u32).map(move |at| format!("{},{y}\n", 4 + 45 * at.saturating_sub(199)));
    sandbox.write("changed.csv", format!("x,y\n{}", rest_and_dash(100).collect::<String>()));
    assert!(!traced(&sandbox, "").1.contains("left out"));
    assert_eq!(states(&sandbox).split(' ').count(), 29);
}

#[test]
fn a_count_is_refused_until_it_is_given_a_meaning() {
    let sandbox = Sandbox::with("park");
    rewrite(&sandbox, "episode,x,y,count", |_, [episode, _, x, y]| format!("{episode},{x},{y},3"));
    assert!(sandbox.refused(PARK).contains("--ignore"));
    let [once, thrice] = ["--ignore count", "--columns weight=count"].map(|flag| {
        traced(&sandbox, flag);
        let score = sandbox
            .json("evaluate out --weights length=-4,brightness=0,greenness=0,blueness=0,texture=0");
        number(&score, "/log_likelihood/choices")
    });
    assert_near(thrice, 3.0 * once, 1e-6);
}

#[test]
fn a_short_jump_there_and_back_is_false_too() {
    let sandbox = Sandbox::with("park");
    let point = |at: u32| format!("{},{}\n", 4 + 8 * at, if at == 9 { 119 } else { 100 });
    sandbox.write("changed.csv", format!("x,y\n{}", (0..20).map(point).collect::<String>()));
    assert!(traced(&sandbox, "").1.contains("reaches, left out: 1"));
    assert!(states(&sandbox).split(' ').all(|state| state.ends_with("y12")));
}

#[test]
fn a_gap_invents_no_moves_and_keeps_the_goal() {
    let sandbox = courtyard();
    sandbox.write("tracks.csv", "step,x,y\n0,5,5\n1,15,5\n9,35,25\n10,45,25\n");
    let grid = sandbox.json("grid --image scene.png --cell 10 --tracks tracks.csv --out out");
    assert_eq!(
        ["episodes", "choices", "goals"].map(|name| number(&grid, &format!("/{name}"))),
        [1.0, 2.0, 1.0]
    );
}

#[test]
fn a_round_trip_is_two_journeys_and_lingering_is_counted() {
    let sandbox = courtyard();
    let columns = [0, 1, 2, 3, 4, 3, 2, 1, 0, 1, 0];
    sandbox
        .write("tracks.csv", format!("x,y\n{}", columns.map(|at| format!("{at}5,15\n")).concat()));
    let grid = "grid --image scene.png --cell 10 --tracks tracks.csv --out out --overwrite";
    assert!(sandbox.done(grid).err.contains("last cell, left out: 2"));
    assert_eq!(states(&sandbox), "x0y1 x1y1 x2y1 x3y1 x4y1 x4y1 x3y1 x2y1 x1y1 x0y1");
    // Where small loops are most of the data, they are kept.
    sandbox.write("tracks.csv", format!("x,y\n{}", "25,15\n35,15\n".repeat(6)));
    assert_eq!(number(&sandbox.json(grid), "/choices"), 11.0);
}

#[test]
fn every_kind_of_mask_blocks_the_same_cells() {
    let sandbox = courtyard();
    let is_wall = |x: u32, y: u32| x / 10 == 2 && y / 10 < 2;
    let grid = "grid --image scene.png --cell 10 --blocked mask.png --out out --overwrite";
    let paint = |wall: [u8; 4], open: [u8; 4]| {
        let mask = RgbaImage::from_fn(50, 30, |x, y| Rgba(if is_wall(x, y) { wall } else { open }));
        mask.save(sandbox.path("mask.png")).unwrap();
    };
    let (black, white, red) = ([0, 0, 0, 255], [255; 4], [255, 0, 0, 255]);
    for (wall, open) in [
        ([1, 1, 1, 255], black),
        ([100, 100, 100, 255], black),
        (red, black),
        ([0, 0, 90, 255], black),
        (black, [0; 4]),
        (white, [255, 255, 255, 0]),
        ([255, 0, 0, 80], [9, 200, 9, 0]),
    ] {
        paint(wall, open);
        assert_eq!(number(&sandbox.json(grid), "/states"), 13.0, "{wall:?} on {open:?}");
    }
    ImageBuffer::from_fn(50, 30, |x, y| Luma([u16::from(is_wall(x, y))]))
        .save(sandbox.path("mask.png"))
        .unwrap();
    assert_eq!(number(&sandbox.json(grid), "/states"), 13.0);
    paint(red, white);
    assert!(sandbox.refused(grid).contains("no black"));
    paint(black, white);
    sandbox.write("tracks.csv", "x,y\n5,5\n5,15\n15,25\n");
    assert!(sandbox.refused(&format!("{grid} --tracks tracks.csv")).contains("inverted"));
}

#[test]
fn deep_and_transparent_classes_stay_apart() {
    let sandbox = courtyard();
    let headings = || {
        sandbox
            .done("grid --image scene.png --cell 10 --classes classes.png --out out --overwrite");
        sandbox.read("out/features.csv").lines().next().unwrap().to_owned()
    };
    ImageBuffer::from_fn(50, 30, |x, _| Luma([x as u16 / 10 % 3 * u16::from(x < 30)]))
        .save(sandbox.path("classes.png"))
        .unwrap();
    assert!(headings().ends_with("brightness,class_1,class_2"));
    RgbaImage::from_fn(50, 30, |x, _| {
        Rgba(if x < 10 { [0, 0, 0, 255] } else { [x as u8, 0, 0, 0] })
    })
    .save(sandbox.path("classes.png"))
    .unwrap();
    assert!(headings().ends_with("brightness,class_000000"));
}

#[test]
fn a_jpeg_that_is_cut_short_is_refused() {
    let sandbox = Sandbox::with("park");
    image::open(sandbox.path("scene.png")).unwrap().save(sandbox.path("scene.jpg")).unwrap();
    let plain = std::fs::read(sandbox.path("scene.jpg")).unwrap();
    // A segment with the end mark of a thumbnail comes first.
    let whole = [&plain[..2], b"\xff\xfe\x00\x06\xff\xda\xff\xd9", &plain[2..]].concat();
    let grid = "grid --image scene.jpg --cell 8 --out out --overwrite";
    sandbox.write("scene.jpg", [&whole[..], b"\xff\xda trailer"].concat()).done(grid);
    assert!(
        sandbox
            .write("scene.jpg", &whole[..whole.len() * 9 / 10])
            .refused(grid)
            .contains("cut short")
    );
}

#[test]
fn the_fit_finds_the_terrain_that_walkers_avoid() {
    let sandbox = Sandbox::with("park");
    sandbox.done("grid --image scene.png --cell 8 --tracks tracks.csv --out park");
    let full = sandbox.json("fit park --held-out 0.25");
    let plain = sandbox
        .json("fit park --held-out 0.25 --fix brightness=0,greenness=0,blueness=0,texture=0");
    // Mud is the ground that is less green than red.
    assert!(number(&full, "/weights/greenness/low") > 0.0);
    let bits = |fit, policy| number(fit, &format!("/held_out/bits_per_choice/{policy}"));
    assert!(
        bits(&full, "model")
            > bits(&plain, "model").max(bits(&full, "counts")).max(bits(&full, "uniform"))
    );
}
