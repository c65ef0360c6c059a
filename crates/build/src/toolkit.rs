use std::env;
use std::path::{Path, PathBuf};

pub(crate) const VARIABLES: [&str; 3] = ["NVCC", "CUDA_HOME", "CUDA_PATH"];

/// An installed CUDA toolkit.
#[derive(Debug, Clone)]
pub struct Toolkit {
    nvcc: PathBuf,
}

impl Toolkit {
    /// Looks at `NVCC`, `CUDA_HOME`, `CUDA_PATH`, `PATH` and `/usr/local/cuda`, in that order.
    pub fn find() -> Option<Self> {
        let [nvcc, home, path] = VARIABLES.map(|name| env::var_os(name).map(PathBuf::from));
        let on_path: Vec<_> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
        let folders = [home, path].into_iter().flatten().map(|root| root.join("bin"));
        let folders = folders.chain(on_path).chain([PathBuf::from("/usr/local/cuda/bin")]);
        let mut candidates = nvcc.into_iter().chain(folders.map(|folder| folder.join("nvcc")));
        let nvcc = candidates.find(|candidate| candidate.is_file())?.canonicalize().ok()?;
        Some(Self { nvcc })
    }

    /// The compiler's path.
    pub fn nvcc(&self) -> &Path {
        &self.nvcc
    }

    /// The folders that hold the toolkit's libraries. NVIDIA's installers, its Python packages and conda differ.
    pub fn library_folders(&self) -> Vec<PathBuf> {
        let root = self.nvcc.ancestors().nth(2).unwrap_or(Path::new("/"));
        let layouts =
            ["lib64", "lib", "targets/x86_64-linux/lib", "targets/sbsa-linux/lib", "lib/x86_64-linux-gnu"];
        layouts.iter().map(|layout| root.join(layout)).filter(|folder| folder.is_dir()).collect()
    }
}
