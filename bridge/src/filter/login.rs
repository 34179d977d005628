//! A page says who it is as it would to a server: with `AUTH` or `HELLO .. AUTH`.

use crate::request::{Request, encode};

/// Not `Debug`, like all that holds it.
#[derive(Clone)]
pub struct Credentials {
    /// `None` is the server's default user.
    pub user: Option<Vec<u8>>,
    pub password: Vec<u8>,
}

impl Credentials {
    /// The default user goes unnamed. If it has no password, as on a new server, AUTH then fails
    /// rather than taking any.
    pub fn new(user: Option<&[u8]>, password: &[u8]) -> Self {
        let user = user.filter(|&user| user != b"default").map(Vec::from);
        Self {
            user,
            password: password.into(),
        }
    }

    /// The request that logs in with them.
    pub fn auth(&self) -> Vec<u8> {
        encode(("AUTH", self.user.as_deref(), self.password.as_slice()))
    }
}

/// A request to log in.
pub struct Login {
    pub credentials: Credentials,
    /// If it came in a `HELLO`, that request without the credentials.
    pub hello: Option<Vec<u8>>,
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
}
