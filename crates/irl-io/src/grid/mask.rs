//! Where no one can go, from a mask as painting programs and array libraries save it.

use std::path::Path;

use image::Rgba;
use irl::Error;

use super::{
    lattice::Lattice,
    terrain::{cell_means, matching},
};
use crate::in_file;

/// Channels that differ by more than this make a colour, and none above it makes black.
const SLIGHT: u16 = u16::MAX / 8;

/// Whether each cell is more than half covered.
pub(super) fn blocked(lattice: &Lattice, path: &Path) -> Result<Vec<bool>, Error> {
    let mask = matching(lattice, path)?.into_rgba16();
    let level = |&Rgba([red, green, blue, _]): &Rgba<u16>| red.max(green).max(blue);
    let is_coloured = |pixel @ &Rgba([red, green, blue, _]): &Rgba<u16>| {
        level(pixel) - red.min(green).min(blue) > SLIGHT
    };
    let fullest = mask.pixels().map(|pixel| pixel[3]).max().unwrap_or(0);
    let is_painted = |pixel: &Rgba<u16>| pixel[3] > fullest / 2;
    let painted = || mask.pixels().filter(|pixel| is_painted(pixel));
    let is_overlay = !mask.pixels().all(is_painted);
    let (darkest, brightest) = painted()
        .map(level)
        .fold((u16::MAX, 0), |(low, high), level| (low.min(level), high.max(level)));
    let has_black = darkest <= SLIGHT && darkest < brightest;
    if !is_overlay && darkest > SLIGHT && painted().any(is_coloured) {
        let message =
            "this mask has colours but no black; make it black or transparent where it is open";
        return Err(in_file(path, message).into());
    }
    let cover = |pixel: &Rgba<u16>| match level(pixel) {
        _ if !is_painted(pixel) => 0.0,
        // Paint of any colour on a clear sheet marks a place, unless it is a mask in its own right.
        _ if is_overlay && !has_black || is_coloured(pixel) => 1.0,
        // Labels such as 0 and 1.
        level if brightest <= SLIGHT => f64::from(level > 0),
        level if has_black => f64::from(level) / f64::from(brightest),
        level => f64::from(level) / f64::from(u16::MAX),
    };
    Ok(cell_means(lattice, &mask, cover).into_iter().map(|cover| cover > 0.5).collect())
}
