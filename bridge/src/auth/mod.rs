//! Who a page is. It says so as it would to a server: with `AUTH` or `HELLO .. AUTH`.

mod keys;
mod token;

use ring::digest;

pub use keys::KeySource;
pub use token::{TokenSettings, Verifier};

use crate::backend::{Credentials, encode};
use crate::ending::Ending;
use crate::request::Request;

pub enum Authentication {
    /// Only this machine's own programs and pages get in.
    None,
    /// Everyone gets the anonymous grants, and no more.
    Anonymous,
    /// The password is a JWT.
    Tokens(Box<Verifier>),
    /// The server checks the user and the password.
    PassThrough,
}

/// A request to log in.
pub struct Login {
    pub credentials: Credentials,
    /// If it came in a `HELLO`, that request without the credentials.
    pub hello: Option<Vec<u8>>,
}

/// Tells a login from others, and keeps no secret.
pub type Fingerprint = [u8; 32];

pub enum LoginError {
    /// With a line of text that quotes nothing of the login.
    Wrong(String),
    /// The login may be right, but the connection cannot go on.
    Ending(Ending),
}

impl LoginError {
    pub fn wrong(reason: &str) -> Self {
        Self::Wrong(reason.into())
    }
}

impl From<Ending> for LoginError {
    fn from(ending: Ending) -> Self {
        match ending {
            Ending::PageRefused => Self::Wrong(ending.to_string()),
            _ => Self::Ending(ending),
        }
    }
}

impl Login {
    /// Reads `AUTH [user] password`.
    pub fn from_auth(request: Request) -> Self {
        let user = request.get(1).filter(|_| request.len == 3);
        let credentials = Credentials::new(user, request.argument(request.len - 1));
        Self {
            credentials,
            hello: None,
        }
    }

    /// Reads `HELLO [version [AUTH user password] [SETNAME name]]`. Any other option is an error,
    /// as a server might take it for `AUTH`.
    pub fn from_hello(request: Request) -> Result<Option<Self>, &'static str> {
        let (mut at, mut credentials, mut name) = (2, None, None);
        while at < request.len {
            if let Some(password) = request.get(at + 2).filter(|_| request.has(at, "AUTH")) {
                credentials = Some(Credentials::new(request.get(at + 1), password));
                at += 3;
            } else if let Some(given) = request.get(at + 1).filter(|_| request.has(at, "SETNAME")) {
                name = Some(("SETNAME", given));
                at += 2;
            } else {
                return Err("ERR HELLO takes a version, AUTH user password, and SETNAME name");
            }
        }
        let hello = Some(encode(("HELLO", request.argument(1), name)));
        Ok(credentials.map(|credentials| Self { credentials, hello }))
    }

    pub fn fingerprint(&self) -> Fingerprint {
        let Credentials { user, password } = &self.credentials;
        let words = encode((user.as_deref(), password.as_slice()));
        let digest = digest::digest(&digest::SHA256, &words);
        digest.as_ref().try_into().expect("SHA-256 has 32 bytes")
    }
}
