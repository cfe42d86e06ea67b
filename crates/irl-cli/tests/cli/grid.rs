//! From images and tracks to a fit.

use image::{GrayImage, Luma, Rgb, RgbImage};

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
