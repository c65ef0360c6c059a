//! The vector index and its file.

mod compaction;
mod crashes;
mod drops;
mod elements;
mod file;
mod filters;
mod growth;
mod knn;
mod known_answers;
mod lost_files;
mod other_gpus;
mod pairs;
mod reference;
mod refusals;
mod screens;
mod search;
mod writes;

use std::process::Command;

use lanework_vector::{Element, Id, Match, Matches, Result, Vector, VectorIndex};

/// This program, running only some tests.
fn rerun(filter: &str) -> Command {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args([filter, "--nocapture"]);
    command
}

fn contents(index: &VectorIndex) -> Result<Vec<(Id, Vector)>> {
    index.export()?.collect()
}

fn ids_of(matches: &Matches) -> Result<Vec<Vec<String>>> {
    Ok(matches
        .to_vec()?
        .iter()
        .map(|list| list.iter().map(|Match { id, .. }| id.to_string()).collect())
        .collect())
}

const FLOATS: [Element; 2] = [Element::F32, Element::F16];
