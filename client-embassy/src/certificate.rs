//! Why a server's certificate was refused, in the client's terms.

use resplet_core::Cause;
use webpki::Error;

pub(crate) fn cause(error: &Error) -> Cause {
    match error {
        Error::UnknownIssuer => Cause::UntrustedServer,
        Error::CertNotValidForName(_) => Cause::WrongServerName,
        Error::CertExpired { .. } => Cause::CertificateExpired,
        Error::CertNotValidYet { .. } => Cause::CertificateNotYetValid,
        Error::EndEntityUsedAsCa => Cause::IssuerNotAuthority,
        Error::UnsupportedSignatureAlgorithmContext(_)
        | Error::UnsupportedSignatureAlgorithmForPublicKeyContext(_) => Cause::UnsupportedAlgorithm,
        _ => Cause::BadCertificate,
    }
}
