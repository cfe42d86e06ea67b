//! A finished drawing, and what all drawings share.

use std::fmt;

use irl::printable;
use maud::{Markup, PreEscaped, Render, html};

pub const INK: &str = "#1f2328";
pub const MUTED: &str = "#57606a";
pub const FONT_SIZE: f64 = 12.5;

/// An SVG drawing. `to_string` gives a whole file, and it can stand inside a [`page`](crate::page).
#[derive(Clone, Debug)]
pub struct Picture {
    pub(super) title: String,
    pub(super) width: f64,
    pub(super) height: f64,
    pub(super) body: Markup,
}

impl Picture {
    /// Panels side by side, in rows of `columns`.
    pub fn grid(title: &str, panels: &[Self], columns: usize) -> Self {
        let columns = columns.clamp(1, panels.len().max(1));
        let width = panels.iter().map(|panel| panel.width).fold(0.0, f64::max);
        let height = panels.iter().map(|panel| panel.height).fold(0.0, f64::max);
        let body = html! {
            @for (index, panel) in panels.iter().enumerate() {
                @let (x, y) = ((index % columns) as f64 * width, (index / columns) as f64 * height);
                g transform={ "translate(" (Px(x)) " " (Px(y)) ")" } { (panel.body) }
            }
        };
        let rows = panels.len().div_ceil(columns);
        Self {
            title: title.into(),
            width: width * columns as f64,
            height: height * rows as f64,
            body,
        }
    }
}

impl Render for Picture {
    fn render(&self) -> Markup {
        let (width, height) = (Px(self.width), Px(self.height));
        html! {
            svg xmlns="http://www.w3.org/2000/svg" width=(width) height=(height)
                viewBox={ "0 0 " (width) " " (height) } role="img" aria-label=(printable(&self.title))
                font-family="Helvetica, Arial, sans-serif" font-size=(FONT_SIZE) fill=(INK) {
                rect width="100%" height="100%" fill="#fff" {}
                // XML has no place for control characters.
                (PreEscaped(printable(&self.body.0)))
            }
        }
    }
}

impl fmt::Display for Picture {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(out, "{}", self.render().0)
    }
}

/// A coordinate, written to a tenth of a pixel.
#[derive(Clone, Copy)]
pub struct Px(pub f64);

impl fmt::Display for Px {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}", (self.0 * 10.0).round() / 10.0 + 0.0)
    }
}

/// The path data of straight lines through `points`.
pub fn polyline(points: impl IntoIterator<Item = [f64; 2]>) -> String {
    let command = |index| if index == 0 { 'M' } else { ' ' };
    let corners = points.into_iter().enumerate();
    corners.map(|(index, [x, y])| format!("{}{} {}", command(index), Px(x), Px(y))).collect()
}

/// The path data of a polygon around `centre` with a corner at the top. Its corners take the
/// given distances in turn, so that two of them make a star.
pub fn polygon([x, y]: [f64; 2], corners: usize, radii: &[f64]) -> String {
    let points = (0..corners).zip(radii.iter().cycle()).map(|(corner, radius)| {
        let (sine, cosine) = (std::f64::consts::TAU * corner as f64 / corners as f64).sin_cos();
        [x + radius * sine, y - radius * cosine]
    });
    polyline(points) + "z"
}

pub fn heading(x: f64, title: &str) -> Markup {
    html! { text x=(Px(x)) y="20" font-size="14" font-weight="bold" { (title) } }
}

/// Roughly how wide a text is. SVG cannot measure it, so this errs on the wide side.
pub fn text_width(text: &str) -> f64 {
    FONT_SIZE
        * text.chars().map(|letter| if letter.is_uppercase() { 0.72 } else { 0.54 }).sum::<f64>()
}
