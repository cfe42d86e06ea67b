//! Image files.

use std::{borrow::Cow, io::Cursor, path::Path};

use image::{
    DynamicImage, GenericImageView, ImageDecoder, ImageError, ImageFormat, ImageReader,
    codecs::jpeg::JpegEncoder, imageops::FilterType,
};
use irl::{Backdrop, Error};

use crate::{in_file, unreadable};

const MOST_PIXELS: u64 = 100_000_000;
const LONGEST_SIDE: u32 = 65_000;
/// The longest side of a picture in a report.
const REPORT_SIDE: u32 = 1_000;

/// Decodes a PNG or JPEG file, the way up that viewers show it.
pub(crate) fn open(path: &Path) -> Result<DynamicImage, Error> {
    let reader = ImageReader::open(path).and_then(ImageReader::with_guessed_format);
    let bad = |error: ImageError| {
        in_file(path, format!("not a readable PNG or JPEG image; save it again as one ({error})"))
    };
    let mut decoder =
        reader.map_err(|error| unreadable(path, error))?.into_decoder().map_err(bad)?;
    let (width, height) = decoder.dimensions();
    if u64::from(width) * u64::from(height) > MOST_PIXELS || width.max(height) > LONGEST_SIDE {
        let message = format!(
            "{width} x {height} pixels is past the limit of {MOST_PIXELS} pixels, and {LONGEST_SIDE} \
             a side; crop it or scale it down"
        );
        return Err(in_file(path, message).into());
    }
    let orientation = decoder.orientation().map_err(bad)?;
    let mut picture = DynamicImage::from_decoder(decoder).map_err(bad)?;
    picture.apply_orientation(orientation);
    Ok(picture)
}

pub(crate) fn backdrop(picture: &DynamicImage) -> Result<Backdrop, Error> {
    Ok(Backdrop { jpeg: jpeg(picture)?, width: picture.width(), height: picture.height() })
}

pub(crate) fn small_backdrop(picture: &DynamicImage) -> Result<Backdrop, Error> {
    let (width, height) = picture.dimensions();
    match width.max(height) {
        ..=REPORT_SIDE => backdrop(picture),
        _ => Ok(Backdrop {
            jpeg: jpeg(&picture.thumbnail(REPORT_SIDE, REPORT_SIDE))?,
            width,
            height,
        }),
    }
}

/// A JPEG file whose pixels are the units of the positions.
pub(crate) fn full_size(
    Backdrop { jpeg: bytes, width, height }: &Backdrop,
) -> Result<Cow<'_, [u8]>, Error> {
    let reader = || ImageReader::with_format(Cursor::new(bytes), ImageFormat::Jpeg);
    if reader().into_dimensions().map_err(failed)? == (*width, *height) {
        return Ok(bytes.into());
    }
    let enlarged =
        reader().decode().map_err(failed)?.resize_exact(*width, *height, FilterType::Triangle);
    Ok(jpeg(&enlarged)?.into())
}

fn jpeg(picture: &DynamicImage) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    JpegEncoder::new_with_quality(&mut bytes, 85)
        .encode_image(&picture.to_rgb8())
        .map_err(failed)?;
    Ok(bytes)
}

fn failed(error: ImageError) -> Error {
    Error::input(format!("the backdrop: {error}"))
}
