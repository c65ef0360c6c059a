use std::fmt;
use std::str::FromStr;

use subtle::ConstantTimeEq;

/// A bearer token. It parses from one word of visible ASCII, and never prints itself.
#[derive(Clone)]
pub struct Token(String);

/// Why some text can't be a [`Token`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("the token must be one word of visible ASCII")]
#[non_exhaustive]
pub struct BadToken;

impl Token {
    /// Whether the value of an `Authorization` header has this token.
    pub(crate) fn is_in(&self, authorization: &str) -> bool {
        authorization.split_once(' ').is_some_and(|(scheme, given)| {
            scheme.eq_ignore_ascii_case("bearer") && given.trim().as_bytes().ct_eq(self.0.as_bytes()).into()
        })
    }
}

impl FromStr for Token {
    type Err = BadToken;

    fn from_str(text: &str) -> Result<Self, BadToken> {
        let is_word = !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_graphic());
        if is_word { Ok(Self(text.into())) } else { Err(BadToken) }
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Token").finish_non_exhaustive()
    }
}
