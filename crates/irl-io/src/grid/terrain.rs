//! What each cell looks like.

use std::{collections::BTreeMap, path::Path};

use image::{DynamicImage, GenericImageView, ImageBuffer, Pixel, Rgba};
use irl::Error;

use super::{GridOptions, lattice::Lattice};
use crate::{in_file, picture};

const MOST_CLASSES: usize = 32;
/// What an 8-bit level is multiplied by in 16 bits.
const WIDENING: u16 = 257;

/// Named features of cells, each less its mean so that the weight of length is the cost of
/// average ground.
pub(super) fn describe(
    lattice: &Lattice,
    scene: &DynamicImage,
    options: &GridOptions,
    warnings: &mut Vec<String>,
) -> Result<Vec<(String, Vec<f64>)>, Error> {
    let scene = scene.to_rgb8();
    let colour = |mix: fn([f64; 3]) -> f64| {
        cell_means(lattice, &scene, |pixel| mix(pixel.0.map(|level| f64::from(level) / 255.0)))
    };
    let brightness = colour(|[red, green, blue]| (red + green + blue) / 3.0);
    let squares = colour(|[red, green, blue]| ((red + green + blue) / 3.0).powi(2));
    let texture = brightness
        .iter()
        .zip(squares)
        .map(|(mean, square)| (square - mean * mean).max(0.0).sqrt())
        .collect();
    // Contrasts, since red, green and blue themselves mostly rise and fall together.
    let mut features = vec![
        ("brightness".to_owned(), brightness),
        ("greenness".to_owned(), colour(|[red, green, _]| green - red)),
        ("blueness".to_owned(), colour(|[red, green, blue]| blue - (red + green) / 2.0)),
        ("texture".to_owned(), texture),
    ];
    if let Some(path) = &options.classes {
        features.extend(classes(lattice, path)?);
    }
    for (name, path) in &options.layer {
        let others = features.iter().map(|(name, _)| &**name);
        if others
            .chain(["", "state", "action", "length"])
            .any(|taken| irl::same_heading(taken, name))
        {
            return Err(Error::input(format!(
                "a layer cannot be named {name:?}; choose another name"
            )));
        }
        features.push((name.clone(), grey(lattice, path)?));
    }

    let open = lattice.open_cells();
    features.retain_mut(|(name, values)| {
        let mean = open.clone().map(|cell| values[cell]).sum::<f64>() / open.clone().count() as f64;
        // Six decimals are finer than any image, and keep the table short.
        values.iter_mut().for_each(|value| *value = ((*value - mean) * 1e6).round() / 1e6);
        let varies = open.clone().any(|cell| values[cell] != 0.0);
        if !varies {
            warnings.push(format!("{name} is the same in every cell, and was left out"));
        }
        varies
    });
    Ok(features)
}

/// The mean grey level of each cell of an image, from 0 to 1. What is transparent counts as black.
fn grey(lattice: &Lattice, path: &Path) -> Result<Vec<f64>, Error> {
    let levels = matching(lattice, path)?.into_luma_alpha16();
    let share = |level: u16| f64::from(level) / f64::from(u16::MAX);
    Ok(cell_means(lattice, &levels, |pixel| share(pixel[0]) * share(pixel[1])))
}

/// Each class's share of each cell. The commonest class is the reference, and has no feature.
fn classes(lattice: &Lattice, path: &Path) -> Result<Vec<(String, Vec<f64>)>, Error> {
    let mut map = matching(lattice, path)?.into_rgba16();
    let mut counts = BTreeMap::<[u16; 4], usize>::new();
    for pixel in map.pixels_mut() {
        // A colour that cannot be seen is whatever the painting program left there.
        *pixel = if pixel[3] == 0 {
            Rgba([0; 4])
        } else {
            Rgba([pixel[0], pixel[1], pixel[2], u16::MAX])
        };
        *counts.entry(pixel.0).or_default() += 1;
        if counts.len() > MOST_CLASSES {
            let message = format!(
                "more than the limit of {MOST_CLASSES} colours; paint each class in one flat colour, \
                 without smoothing, and save as PNG"
            );
            return Err(in_file(path, message).into());
        }
    }
    let reference = counts.iter().max_by_key(|&(_, count)| count).map(|(&colour, _)| colour);
    let is_deep = counts.keys().flatten().any(|level| level % WIDENING != 0);
    let share = |colour: [u16; 4]| {
        let shares = cell_means(lattice, &map, |&pixel| f64::from(pixel == Rgba(colour)));
        (class_name(colour, is_deep), shares)
    };
    Ok(counts.into_keys().filter(|&colour| Some(colour) != reference).map(share).collect())
}

fn class_name([red, green, blue, alpha]: [u16; 4], is_deep: bool) -> String {
    match is_deep {
        _ if alpha == 0 => "class_transparent".into(),
        true if red == green && red == blue => format!("class_{red}"),
        true => format!("class_{red:04x}{green:04x}{blue:04x}"),
        false => {
            format!("class_{:02x}{:02x}{:02x}", red / WIDENING, green / WIDENING, blue / WIDENING)
        }
    }
}

pub(super) fn matching(lattice: &Lattice, path: &Path) -> Result<DynamicImage, Error> {
    let layer = picture::open(path)?;
    let (found, (width, height)) = (layer.dimensions(), lattice.pixels);
    if found != lattice.pixels {
        let message = format!(
            "{} x {} pixels, but the image has {width} x {height}; make them match",
            found.0, found.1
        );
        return Err(in_file(path, message).into());
    }
    Ok(layer)
}

pub(super) fn cell_means<P: Pixel>(
    lattice: &Lattice,
    picture: &ImageBuffer<P, Vec<P::Subpixel>>,
    value: impl Fn(&P) -> f64,
) -> Vec<f64> {
    let mut sums = vec![(0.0, 0.0); lattice.cells()];
    for (x, y, pixel) in picture.enumerate_pixels() {
        let (sum, count) = &mut sums[lattice.cell_of_pixel(x, y)];
        (*sum, *count) = (*sum + value(pixel), *count + 1.0);
    }
    sums.into_iter().map(|(sum, count)| sum / count).collect()
}
