//! Which exception each error becomes.

use lanework_core::Error;
use lanework_vector::Error as IndexError;
use pyo3::exceptions::{PyMemoryError, PyOSError, PyPermissionError, PyRuntimeError, PyValueError};
use pyo3::{PyErr, import_exception};

import_exception!(lanework._errors, DeviceFullError);
import_exception!(lanework._errors, NotCapturableError);
import_exception!(lanework._errors, PartlyAppliedError);

/// An exception, which can be made without the GIL.
pub struct Raised(PyErr);

pub type Outcome<T> = Result<T, Raised>;

pub fn invalid<T>(cause: impl Into<String>) -> Outcome<T> {
    Err(PyValueError::new_err(cause.into()).into())
}

impl From<PyErr> for Raised {
    fn from(error: PyErr) -> Self {
        Self(error)
    }
}

impl From<Raised> for PyErr {
    fn from(raised: Raised) -> Self {
        raised.0
    }
}

impl From<Error> for Raised {
    fn from(error: Error) -> Self {
        let message = error.to_string();
        Self(match error {
            Error::InvalidInput(_) => PyValueError::new_err(message),
            Error::OutOfMemory { .. } => DeviceFullError::new_err(message),
            Error::PartlyApplied { skipped, .. } => PartlyAppliedError::new_err((message, skipped)),
            Error::NotCapturable(_) => NotCapturableError::new_err(message),
            Error::File { kind, .. } => std::io::Error::new(kind, message).into(),
            _ if error.is_lack_of_room() => PyMemoryError::new_err(message),
            _ => PyRuntimeError::new_err(message),
        })
    }
}

impl From<IndexError> for Raised {
    fn from(error: IndexError) -> Self {
        let message = error.to_string();
        Self(match error {
            IndexError::Device(error) => return error.into(),
            IndexError::InvalidInput(_) | IndexError::BadRow { .. } | IndexError::RepeatedId { .. } => {
                PyValueError::new_err(message)
            }
            IndexError::Io { path, cause } => match cause.raw_os_error() {
                // With a number, Python picks the subclass.
                Some(number) => PyOSError::new_err((number, cause.kind().to_string(), path.into_os_string())),
                None => std::io::Error::new(cause.kind(), message).into(),
            },
            IndexError::ReadOnly => PyPermissionError::new_err(message),
            IndexError::WouldDeadlock => PyRuntimeError::new_err(message),
            _ => PyOSError::new_err(message),
        })
    }
}
