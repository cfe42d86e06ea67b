//! From an image and tracks of points to a problem on a grid of cells.

mod lattice;
mod terrain;
mod tracks;

use std::{path::PathBuf, sync::Arc};

use irl::{Column, Definition, Error, Frame, Keep, Labels, Method, Problem, Tables};
use lattice::{Lattice, MOVES};

use crate::picture;

/// The discount when episodes have no goals to end them.
const WANDERING_DISCOUNT: f64 = 0.95;

/// What [`grid`] makes a problem from. Every image has the size of the first.
#[derive(Clone, Debug, Default, serde::Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::Args))]
pub struct GridOptions {
    /// The scene, as PNG or JPEG
    #[cfg_attr(feature = "clap", arg(long, value_name = "FILE"))]
    pub image: PathBuf,
    /// The side of a cell
    #[cfg_attr(feature = "clap", arg(long, value_name = "PIXELS"))]
    pub cell: u32,
    /// A table of episode, x, y and optionally step, in pixels from the top left
    #[cfg_attr(feature = "clap", arg(long, value_name = "FILE"))]
    pub tracks: Option<PathBuf>,
    /// The track table's own headings, as in episode=animal,x=col
    #[cfg_attr(feature = "clap", arg(long, value_name = "NAME=HEADING,...", value_delimiter = ',', value_parser = assignment::<String>))]
    pub columns: Vec<(String, String)>,
    /// A further feature, from the grey level of an image; may be repeated
    #[cfg_attr(feature = "clap", arg(long, value_name = "NAME=FILE", value_parser = assignment::<PathBuf>))]
    pub layer: Vec<(String, PathBuf)>,
    /// An image with one flat colour for each class of terrain
    #[cfg_attr(feature = "clap", arg(long, value_name = "FILE"))]
    pub classes: Option<PathBuf>,
    /// An image that is white where no one can go, and black elsewhere
    #[cfg_attr(feature = "clap", arg(long, value_name = "FILE"))]
    pub blocked: Option<PathBuf>,
    /// The moves from a cell (default: 8)
    #[cfg_attr(feature = "clap", arg(long, value_name = "4|8"))]
    pub moves: Option<usize>,
    /// Tracks were cut off, and were not heading for where they end
    #[cfg_attr(feature = "clap", arg(long))]
    pub no_goals: bool,
    /// The discount (default: 1 with goals, and 0.95 without)
    #[cfg_attr(feature = "clap", arg(long))]
    pub discount: Option<f64>,
}

#[cfg(feature = "clap")]
fn assignment<T: From<String>>(text: &str) -> Result<(String, T), &'static str> {
    let (name, value) = text.split_once('=').ok_or("expected a name, = and a value")?;
    Ok((name.trim().into(), value.to_owned().into()))
}

impl GridOptions {
    /// The files that will be read.
    pub fn inputs(&self) -> Vec<PathBuf> {
        let optional = [&self.tracks, &self.classes, &self.blocked].into_iter().flatten();
        let layers = self.layer.iter().map(|(_, path)| path);
        optional.chain(layers).chain([&self.image]).cloned().collect()
    }
}

/// A problem made from an image.
#[derive(Clone, Debug)]
pub struct Grid {
    /// The problem, with positions and the image as its backdrop.
    pub problem: Problem,
    /// What was dropped or filled in on the way.
    pub warnings: Vec<String>,
}

/// Lays a grid over an image, describes each move by its length and terrain, and traces the tracks.
pub fn grid(options: &GridOptions) -> Result<Grid, Error> {
    let scene = picture::open(&options.image)?;
    let mut lattice = Lattice::new(scene.width(), scene.height(), options)?;
    if let Some(path) = &options.blocked {
        lattice.block(terrain::grey(&lattice, path)?.into_iter().map(|white| white > 0.5))?;
    }
    let mut warnings = Vec::new();
    let terrain = terrain::describe(&lattice, &scene, options, &mut warnings)?;
    let has_goals = options.tracks.is_some() && !options.no_goals;

    let cells: Arc<Labels> =
        Arc::new((0..lattice.cells()).map(|cell| lattice.label(cell)).collect());
    let names: Arc<Labels> = Arc::new(MOVES.iter().map(|&(name, ..)| name).collect());
    let cell_column = |codes: Vec<u32>| Column::Coded(cells.clone(), codes);
    let moves = || {
        lattice
            .open_cells()
            .flat_map(|from| lattice.moves(from).map(move |(way, to)| (from, way, to)))
    };
    let pairs = |name| {
        Frame::new(name)
            .with("state", cell_column(moves().map(|(from, ..)| from as u32).collect()))
            .with(
                "action",
                Column::Coded(names.clone(), moves().map(|(_, way, _)| way as u32).collect()),
            )
    };
    let transitions = pairs("transitions")
        .with("next_state", cell_column(moves().map(|(.., to)| to as u32).collect()))
        .with("probability", Column::Indices(moves().map(|_| 1).collect()));

    // Terrain is paid for by the distance covered, so a diagonal move is no cheaper way across it.
    let per_move = |value: &dyn Fn(usize) -> f64| {
        Column::Numbers(moves().map(|(from, way, _)| lattice::length(way) * value(from)).collect())
    };
    let mut features = pairs("features");
    // If every move is as long and none brings an end nearer, length cannot affect a choice.
    if has_goals || lattice.has_diagonals() || terrain.is_empty() {
        features = features.with("length", per_move(&|_| 1.0));
    }
    for (name, values) in &terrain {
        features = features.with(name, per_move(&|cell| values[cell]));
    }
    let axis = |axis: usize| {
        Column::Numbers(lattice.open_cells().map(|cell| lattice.centre(cell)[axis]).collect())
    };
    let positions = Frame::new("positions")
        .with("state", cell_column(lattice.open_cells().map(|cell| cell as u32).collect()))
        .with("x", axis(0))
        .with("y", axis(1));

    let mut demonstrations = None;
    if let Some(path) = &options.tracks {
        let walks = tracks::trace(path, &lattice, options, &mut warnings)?;
        let column = |value: &dyn Fn(usize, &[usize], usize) -> usize| -> Vec<u32> {
            let rows = walks
                .iter()
                .enumerate()
                .flat_map(|(episode, walk)| (0..walk.len()).map(move |at| (episode, walk, at)));
            rows.map(|(episode, walk, at)| value(episode, walk, at) as u32).collect()
        };
        let way = |_, walk: &[usize], at: usize| {
            let found = lattice.moves(walk[at]).find(|(_, to)| Some(to) == walk.get(at + 1));
            found.map_or(MOVES.len(), |(way, _)| way)
        };
        let table = Frame::new("tracks")
            .with("episode", Column::Indices(column(&|episode, _, _| episode)))
            .with("state", cell_column(column(&|_, walk, at| walk[at])))
            .with("action", Column::Coded(names.clone(), column(&way)));
        demonstrations = Some(match has_goals {
            true => table.with("goal", cell_column(column(&|_, walk, _| walk[walk.len() - 1]))),
            false => table,
        });
    }

    let mut definition = Definition::new(options.discount.unwrap_or(if has_goals {
        1.0
    } else {
        WANDERING_DISCOUNT
    }));
    definition.fit.method = Some(Method::Mdce);
    let tables = Tables {
        transitions: Some(transitions),
        features: Some(features),
        positions: Some(positions),
        demonstrations,
        ..Tables::default()
    };
    let problem = Problem::new(definition, tables, Keep::Episodes)?;
    Ok(Grid { problem: problem.with_backdrop(picture::backdrop(&scene)?), warnings })
}
