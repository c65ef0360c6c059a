//! Saves, to a file in memory. Rates count the bytes of the keys and values.

use anyhow::Result;
use tempfile::TempDir;

use crate::everyday::{Filled, Keys, Scale, Selection, Tree};
use crate::measure::Figure;

fn folder_in_memory() -> Result<TempDir> {
    Ok(if cfg!(target_os = "linux") { TempDir::new_in("/dev/shm") } else { TempDir::new() }?)
}

fn rate_if_whole(at: &Scale, loaded: &Tree, seconds: f64) -> Result<Figure> {
    let pairs = loaded.export()?;
    Selection::new(Keys::Random, 0..at.large_tree, 0..=u64::MAX).check_rows(
        at.timer.device,
        pairs.keys().view(),
        pairs.values().view(),
    )?;
    Ok(Figure::new(16.0 * at.large_tree as f64 / seconds / 1e9, "GB/s"))
}

pub fn save(at: &Scale) -> Result<Figure> {
    let snapshot =
        Filled::<Tree>::new(at.timer.device, Keys::Random, at.large_tree, 0)?.structure.snapshot()?;
    let (seconds, folder, ()) =
        at.timer.time(folder_in_memory, |folder| Ok(snapshot.save(folder.path().join("tree"))?))?;
    rate_if_whole(at, &Tree::load(folder.path().join("tree"), at.timer.device)?, seconds)
}

pub fn load(at: &Scale) -> Result<Figure> {
    let (folder, device) = (folder_in_memory()?, at.timer.device);
    let path = folder.path().join("tree");
    Filled::<Tree>::new(device, Keys::Random, at.large_tree, 0)?.structure.snapshot()?.save(&path)?;
    let (seconds, loaded) = at.timer.time_read(|| Ok(Tree::load(&path, device)?))?;
    rate_if_whole(at, &loaded, seconds)
}
