//! A temporary folder to run the program in.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Output};

use tempfile::TempDir;

pub struct Folder {
    folder: TempDir,
    /// Empty for the best there is.
    device: &'static str,
}

impl Folder {
    pub fn new(device: &'static str) -> Self {
        Self { folder: TempDir::new().unwrap(), device }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::write(self.path(name), bytes).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    /// The words of `line` are its arguments.
    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(
            std::env::var_os("LANEWORK_PROGRAM").unwrap_or(env!("CARGO_BIN_EXE_lanework").into()),
        );
        command.current_dir(&self.folder).env_remove("LANEWORK_TOKEN").args(line.split(' '));
        if !self.device.is_empty() {
            command.args(["--device", self.device]);
        }
        command
    }

    fn output(&self, line: &str, succeeds: bool) -> [String; 2] {
        let Output { status, stdout, stderr } = self.command(line).output().unwrap();
        let [out, err] = [stdout, stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert!(
            status.success() == succeeds && matches!(status.code(), Some(0..=2)) && !err.contains("panicked"),
            "`{line}` gave {status}: {out}{err}"
        );
        [out, err]
    }

    /// What a command that must succeed prints.
    pub fn run(&self, line: &str) -> String {
        self.output(line, true)[0].clone()
    }

    /// A command must succeed, and say this on standard error.
    pub fn says(&self, line: &str, wanted: &str) {
        let [_, said] = self.output(line, true);
        assert!(said.contains(wanted), "`{line}` said {said:?}, and not {wanted:?}");
    }

    /// A command must fail, print nothing, and say this on standard error.
    pub fn fails(&self, line: &str, wanted: &str) {
        let [printed, said] = self.output(line, false);
        assert!(printed.is_empty() && said.contains(wanted), "`{line}` said {said:?}, and not {wanted:?}");
    }

    /// An import into a new index must fail, say this, and leave no index.
    pub fn refuses(&self, name: &str, bytes: impl AsRef<[u8]>, wanted: &str) {
        self.write(name.split(' ').next().unwrap(), bytes);
        self.fails(&format!("import refused {name}"), wanted);
        assert!(!self.path("refused").exists());
    }

    /// What a new index holds once it has imported the file, as JSON Lines. Flags may follow the name.
    pub fn imported(&self, name: &str, bytes: impl AsRef<[u8]>) -> String {
        let _ = fs::remove_file(self.path("new"));
        self.write(name.split(' ').next().unwrap(), bytes);
        self.run(&format!("import new {name}"));
        self.run("export new - --format jsonl")
    }
}
