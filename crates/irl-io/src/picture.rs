//! Image files.

use std::{borrow::Cow, io::Cursor, path::Path};

use image::{
    DynamicImage, GenericImageView, ImageDecoder, ImageError, ImageFormat, ImageReader,
    codecs::jpeg::JpegEncoder, imageops::FilterType,
};
use irl::{Backdrop, Error, memory};

use crate::{in_file, unreadable};

const MOST_PIXELS: u64 = 100_000_000;
const LONGEST_SIDE: u32 = 65_000;
/// The most that a pixel takes once it is converted for use.
const WORKING_BYTES: usize = 8;
/// The longest side of a picture in a report.
const REPORT_SIDE: u32 = 1_000;

/// Decodes a PNG or JPEG file, the way up that viewers show it.
pub(crate) fn open(path: &Path) -> Result<DynamicImage, Error> {
    let reader = ImageReader::open(path).and_then(ImageReader::with_guessed_format);
    let bad = |error: ImageError| {
        in_file(path, format!("not a readable PNG or JPEG image; save it again as one ({error})"))
    };
    let reader = reader.map_err(|error| unreadable(path, error))?;
    let is_jpeg = reader.format() == Some(ImageFormat::Jpeg);
    let mut decoder = reader.into_decoder().map_err(bad)?;
    let (width, height) = decoder.dimensions();
    if u64::from(width) * u64::from(height) > MOST_PIXELS || width.max(height) > LONGEST_SIDE {
        let message = format!(
            "{width} x {height} pixels is past the limit of {MOST_PIXELS} pixels, and {LONGEST_SIDE} \
             a side; crop it or scale it down"
        );
        return Err(in_file(path, message).into());
    }
    if is_jpeg && !has_end(&std::fs::read(path).map_err(|error| unreadable(path, error))?) {
        return Err(in_file(path, "this JPEG image is cut short; copy or save it again").into());
    }
    let bytes = decoder.total_bytes() as usize + WORKING_BYTES * width as usize * height as usize;
    memory::check(bytes, "this image", "crop it or scale it down")
        .map_err(|refusal| in_file(path, refusal))?;
    let orientation = decoder.orientation().map_err(bad)?;
    let mut picture = DynamicImage::from_decoder(decoder).map_err(bad)?;
    picture.apply_orientation(orientation);
    Ok(picture)
}

/// Whether a JPEG file has the mark that ends its picture. The decoder would paint the rest grey.
fn has_end(jpeg: &[u8]) -> bool {
    const START_OF_SCAN: u8 = 0xda;
    const END_OF_IMAGE: [u8; 2] = [0xff, 0xd9];
    // Segments before the scan are passed over, since a thumbnail among them has an end of its own.
    let mut rest = jpeg.get(2..).unwrap_or_default();
    loop {
        rest = match *rest {
            [0xff, START_OF_SCAN, ..] => {
                return memchr::memmem::find(rest, &END_OF_IMAGE).is_some();
            }
            [0xff, 0xc0..=0xfe, high, low, ..] => {
                rest.get(2 + usize::from(u16::from_be_bytes([high, low]))..).unwrap_or_default()
            }
            [] => return false,
            _ => &rest[1..],
        };
    }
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
