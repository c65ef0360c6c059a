/// The result of a Lanework call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. Unless the variant says otherwise, the call changed nothing.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The device that was asked for can't be used.
    #[error("{0}")]
    NoDevice(String),

    /// An argument is out of range, or doesn't fit the others.
    #[error("{0}")]
    InvalidInput(String),

    /// The device has no more memory.
    #[error("the device has no room for another {bytes} bytes")]
    OutOfMemory {
        /// The size of the allocation that failed.
        bytes: u64,
    },

    /// A join's result doesn't fit in memory. It can be taken in pieces.
    #[error("the result has {rows} rows of 16 bytes, and there is no room for them: take it in pieces")]
    TooLarge {
        /// How many.
        rows: u64,
    },

    /// A structure or a pool would have to grow past the limit that it was given.
    #[error("the memory limit of {bytes} bytes has been reached")]
    MemoryLimit {
        /// The limit, as it was given.
        bytes: u64,
    },

    /// A batch was applied except for some operations, which had no effect.
    #[error("{} operations of the batch were not applied, as {cause}", skipped.len())]
    PartlyApplied {
        /// Their positions in the batch, ascending.
        skipped: Vec<u64>,
        /// What stopped them.
        cause: Box<Error>,
    },

    /// Some of a kernel's calls found no room and had no effect. All its others took effect.
    #[error(
        "{calls} calls in the kernel found no room: give the scope a larger count, or raise the structure's limit"
    )]
    Full {
        /// How many.
        calls: u64,
    },

    /// The call would have to wait for a scope that this thread has open, or for a thread that is waiting for one.
    #[error(
        "this call would wait for ever for a scope that its own thread has open: end that scope first, and nest scopes in the same order in every thread"
    )]
    WouldDeadlock,

    /// The call would have to wait for a transaction whose thread a fork has left behind. The store can still be read.
    #[error(
        "this process was forked while another thread had a transaction open, so it can only read that store"
    )]
    ForkedInTransaction,

    /// The stream is being captured into a graph, and this can't go in one. The capture and the structure stay usable.
    #[error("{0} can't be captured in a graph")]
    NotCapturable(String),

    /// Writes in replays of a graph found no room, and changed nothing.
    #[error("{calls} replayed writes found no room and changed nothing: reserve more, and replay them again")]
    ReplayRefused {
        /// How many, since the last check.
        calls: u64,
    },

    /// A kernel's source didn't compile. This has the compiler's messages.
    #[error("the kernel doesn't compile:\n{0}")]
    Compile(String),

    /// A structure's `validate` found an invariant broken.
    #[error("the structure is corrupt: {0}")]
    Corrupt(String),

    /// A save couldn't be written or read.
    #[error("{}: {message}", path.display())]
    File {
        /// The file or folder.
        path: std::path::PathBuf,
        /// `InvalidData` if it is damaged, cut, foreign or too new. `AlreadyExists` if a save would have destroyed it.
        kind: std::io::ErrorKind,
        /// What is wrong.
        message: String,
    },

    /// The driver or a kernel failed. The device may be unusable from now on.
    #[error("the device failed: {0}")]
    Device(String),
}

impl Error {
    /// Whether freeing memory or raising a limit could let the call succeed.
    pub fn is_lack_of_room(&self) -> bool {
        match self {
            Self::PartlyApplied { cause, .. } => cause.is_lack_of_room(),
            _ => matches!(
                self,
                Self::OutOfMemory { .. }
                    | Self::TooLarge { .. }
                    | Self::MemoryLimit { .. }
                    | Self::Full { .. }
                    | Self::ReplayRefused { .. }
            ),
        }
    }
}
