//! Signature algorithms for webpki, from crates that need no heap.

use core::fmt;

use embedded_tls::SignatureScheme;
use heapless::Vec;
use p256::ecdsa::signature::hazmat::PrehashVerifier;
use rustls_pki_types::{
    AlgorithmIdentifier, InvalidSignature, SignatureVerificationAlgorithm, alg_id::*,
};
use sha2::{Digest, Sha256, Sha384, Sha512};

use super::rsa;

pub(super) type Algorithm = &'static dyn SignatureVerificationAlgorithm;

/// The algorithms that a connector accepts. A firmware links only those that it has named.
pub(super) struct Algorithms {
    p256: &'static [Scheme],
    pub(super) p384: &'static [Scheme],
    pub(super) rsa: &'static [Scheme],
}

pub(super) struct Scheme {
    key: AlgorithmIdentifier,
    signature: AlgorithmIdentifier,
    /// Its name in a handshake, if TLS 1.3 allows it there.
    handshake: Option<SignatureScheme>,
    verify: Verify,
}

type Verify = fn(key: &[u8], message: &[u8], signature: &[u8]) -> Option<()>;

const fn scheme(
    (key, signature): (AlgorithmIdentifier, AlgorithmIdentifier),
    handshake: Option<SignatureScheme>,
    verify: Verify,
) -> Scheme {
    Scheme {
        key,
        signature,
        handshake,
        verify,
    }
}

#[rustfmt::skip]
const P256: &[Scheme] = &[
    scheme((ECDSA_P256, ECDSA_SHA256), Some(SignatureScheme::EcdsaSecp256r1Sha256), p256::<Sha256>),
];

#[rustfmt::skip]
pub(super) const P384: &[Scheme] = &[
    scheme((ECDSA_P384, ECDSA_SHA384), Some(SignatureScheme::EcdsaSecp384r1Sha384), p384::<Sha384>),
    scheme((ECDSA_P384, ECDSA_SHA256), None, p384::<Sha256>),
    scheme((ECDSA_P256, ECDSA_SHA384), None, p256::<Sha384>),
];

#[rustfmt::skip]
pub(super) const RSA: &[Scheme] = &[
    scheme((RSA_ENCRYPTION, RSA_PKCS1_SHA256), None, rsa::pkcs1::<Sha256>),
    scheme((RSA_ENCRYPTION, RSA_PKCS1_SHA384), None, rsa::pkcs1::<Sha384>),
    scheme((RSA_ENCRYPTION, RSA_PKCS1_SHA512), None, rsa::pkcs1::<Sha512>),
    scheme((RSA_ENCRYPTION, RSA_PSS_SHA256), Some(SignatureScheme::RsaPssRsaeSha256), rsa::pss::<Sha256>),
    scheme((RSA_ENCRYPTION, RSA_PSS_SHA384), Some(SignatureScheme::RsaPssRsaeSha384), rsa::pss::<Sha384>),
    scheme((RSA_ENCRYPTION, RSA_PSS_SHA512), Some(SignatureScheme::RsaPssRsaeSha512), rsa::pss::<Sha512>),
];

const COUNT: usize = P256.len() + P384.len() + RSA.len();

impl Algorithms {
    pub(super) const P256: Self = Self {
        p256: P256,
        p384: &[],
        rsa: &[],
    };

    pub(super) fn for_chains(&self) -> Vec<Algorithm, COUNT> {
        self.all().map(|scheme| scheme as Algorithm).collect()
    }

    pub(super) fn for_handshake(&self, name: SignatureScheme) -> Option<Algorithm> {
        Some(self.all().find(|scheme| scheme.handshake == Some(name))?)
    }

    fn all(&self) -> impl Iterator<Item = &'static Scheme> {
        [self.p256, self.p384, self.rsa].into_iter().flatten()
    }
}

macro_rules! ecdsa {
    ($curve:ident) => {
        fn $curve<D: Digest>(key: &[u8], message: &[u8], signature: &[u8]) -> Option<()> {
            let key = $curve::ecdsa::VerifyingKey::from_sec1_bytes(key).ok()?;
            let signature = $curve::ecdsa::Signature::from_der(signature).ok()?;
            key.verify_prehash(&D::digest(message), &signature).ok()
        }
    };
}

ecdsa!(p256);
ecdsa!(p384);

impl SignatureVerificationAlgorithm for Scheme {
    fn verify_signature(
        &self,
        key: &[u8],
        message: &[u8],
        signature: &[u8],
    ) -> Result<(), InvalidSignature> {
        (self.verify)(key, message, signature).ok_or(InvalidSignature)
    }

    fn public_key_alg_id(&self) -> AlgorithmIdentifier {
        self.key
    }

    fn signature_alg_id(&self) -> AlgorithmIdentifier {
        self.signature
    }
}

impl fmt::Debug for Scheme {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Scheme")
    }
}
