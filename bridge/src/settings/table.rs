//! Every setting: its name, its help, and how its text is read.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use resplet_core::queues;

use super::{SettingError, Settings, read_file};
use crate::auth::KeySource;
use crate::backend::Node;
use crate::http::Files;
use crate::policy::Prefix;
use crate::tls::{self, Identity};

const MIN_OPERATOR_TOKEN_BYTES: usize = 16;

const YEAR: Duration = Duration::from_secs(365 * 86_400);

type Outcome<T = ()> = Result<T, SettingError>;

/// One of [`SETTINGS`].
pub struct Setting {
    /// As a file has it: `limits.connections`.
    pub name: &'static str,
    /// What its value is, for `--help`. A switch has none.
    pub value: &'static str,
    /// One line, with the default.
    pub help: &'static str,
    /// Whether it takes several values.
    pub is_list: bool,
    pub(super) set: fn(&mut Settings, &Value) -> Outcome,
}

impl Setting {
    /// Its flag, without the dashes in front. A secret has none: other users can see flags.
    pub fn flag(&self) -> Option<String> {
        (self.value != "SECRET").then(|| self.name.replace(['.', '_'], "-"))
    }

    /// Its environment variable.
    pub fn variable(&self) -> String {
        format!("RESPLET_{}", self.name.replace('.', "_").to_uppercase())
    }
}

const fn one(
    name: &'static str,
    value: &'static str,
    help: &'static str,
    set: fn(&mut Settings, &Value) -> Outcome,
) -> Setting {
    Setting {
        name,
        value,
        help,
        is_list: false,
        set,
    }
}

const fn list(
    name: &'static str,
    value: &'static str,
    help: &'static str,
    set: fn(&mut Settings, &Value) -> Outcome,
) -> Setting {
    Setting {
        is_list: true,
        ..one(name, value, help, set)
    }
}

/// All the settings, in the order in which they are applied.
#[rustfmt::skip]
pub static SETTINGS: &[Setting] = &[
    one("listen", "ADDRESS", "Where to listen; port 0 picks a free one [default: 127.0.0.1:7379]",
        set_listen),
    list("backend", "URL", "A server, as redis[s]://[[user]:password@]host[:port][/database] [default: redis://127.0.0.1:6379]",
        |all, url| Node::from_url(url.trimmed()).map(|node| all.backends.push(node))),
    one("backend_ca", "FILE", "The authorities to trust for rediss:// [default: the system's]",
        |all, file| put(&mut all.backend_authorities, tls::read_certificates(&file.path()).map(Some))),
    list("rewrite", "ANNOUNCED=ACTUAL", "Dial another host:port for a cluster member",
        add_rewrite),
    one("static", "DIR", "Serve the files in this folder on the same port",
        |all, folder| put(&mut all.files, Files::open(&folder.path()).map(Some))),
    one("log", "FORMAT", "text or json [default: text]",
        |all, format| put(&mut all.json_log, format.choice("text", "json"))),
    one("operator_token", "SECRET", "The bearer token for /metrics, /connections and /queuing",
        set_operator_token),

    one("queuing", "", "Serve the queues' HTTP API to the operator",
        |all, switch| put(&mut all.queuing.is_on, switch.choice("false", "true"))),
    one("queues.path", "PATH", "Where it is served [default: /queuing]",
        set_queues_path),
    one("queues.namespace", "PREFIX", "Its namespace, unless a request names one [default: queues]",
        set_namespace),
    one("queues.buckets", "N", "The buckets of a namespace that it makes [default: 16]",
        |all, count| put(&mut all.queuing.queues.buckets, count.number(1..=queues::Settings::MAX_BUCKETS))),
    one("queues.max_length", "N", "The length at which it refuses to enqueue [default: none]",
        |all, count| put(&mut all.queuing.queues.max_len, count.number(1..=u32::MAX).map(Some))),
    one("queues.user_header", "NAME", "The header that says who locks [default: x-rp-usr]",
        |all, name| put(&mut all.queuing.user_header, name.trimmed().parse().map_err(|_| expected("a header's name")))),

    list("allow", "COMMAND", "Also forward this command, such as FLUSHDB or \"CONFIG GET\"",
        |all, command| all.policy.allow(&command.text)),
    list("deny", "COMMAND", "Refuse this command, whatever else allows it",
        |all, command| all.policy.deny(&command.text)),
    list("scripts", "FILE", "Also run this Lua script; it must touch only its KEYS",
        |all, file| read_file(&file.path()).map(|source| all.policy.allow_script(&source))),

    list("origins", "ORIGIN", "Serve pages from here, such as https://example.com, or * [default: loopback]",
        |all, origin| all.origins.add(origin.trimmed())),
    one("tls.certificate", "FILE", "The certificate chain for wss://, in PEM",
        |all, file| tls::read_certificates(&file.path()).map(|_| all.certificate = Some(file.path()))),
    one("tls.key", "FILE", "Its private key, in PEM",
        set_tls_key),
    one("pass_through", "", "Pages log in as the server's own ACL users",
        |all, switch| put(&mut all.pass_through, switch.choice("false", "true"))),
    one("jwt.secret", "SECRET", "The secret that signs tokens",
        |all, secret| set_keys(all, KeySource::secret(&secret.text))),
    one("jwt.public_key", "FILE", "The public key of the tokens' signer, in PEM",
        |all, file| set_keys(all, KeySource::public(&file.path()))),
    one("jwt.jwks", "URL|FILE", "The key set of the tokens' signer",
        set_key_set),
    one("jwt.issuer", "TEXT", "The iss that a token must have",
        |all, issuer| put(&mut all.tokens.issuer, Ok(issuer.trimmed().into()))),
    one("jwt.audience", "TEXT", "The aud that a token must have",
        |all, audience| put(&mut all.tokens.audience, Ok(audience.trimmed().into()))),
    list("anonymous.read", "PREFIX", "Keys that anyone may read; * for all",
        |all, prefix| prefix.add_to(&mut all.anonymous.read)),
    list("anonymous.write", "PREFIX", "Keys that anyone may write",
        |all, prefix| prefix.add_to(&mut all.anonymous.write)),
    list("anonymous.subscribe", "PREFIX", "Channels that anyone may subscribe to",
        |all, prefix| prefix.add_to(&mut all.anonymous.subscribe)),
    list("anonymous.publish", "PREFIX", "Channels that anyone may publish on",
        |all, prefix| prefix.add_to(&mut all.anonymous.publish)),

    one("limits.connections", "N", "Open WebSockets [default: 10000]",
        |all, n| put(&mut all.limits.connections, n.number(1..=10_000_000))),
    one("limits.ramp", "TIME", "How long that limit takes to rise after the start [default: 10s]",
        |all, time| put(&mut all.limits.ramp, time.duration())),
    one("limits.low_watermark", "PERCENT", "How full before idle connections go sooner [default: 70]",
        |all, n| put(&mut all.limits.low_watermark, n.number(0..=100))),
    one("limits.high_watermark", "PERCENT", "How full before they go soonest [default: 90]",
        |all, n| put(&mut all.limits.high_watermark, n.number(0..=100))),
    one("limits.idle", "TIME", "The idle timeout up to the low watermark [default: 10m]",
        |all, time| put(&mut all.limits.idle, time.timeout())),
    one("limits.idle_when_full", "TIME", "The idle timeout from the high watermark [default: 45s]",
        |all, time| put(&mut all.limits.idle_when_full, time.timeout())),
    one("limits.handshake", "TIME", "For each of TLS, the HTTP request and the login [default: 10s]",
        |all, time| put(&mut all.limits.handshake, time.timeout())),
    one("limits.grace", "TIME", "For a connection to drain [default: 10s]",
        |all, time| put(&mut all.limits.grace, time.timeout())),
    one("limits.bind", "TIME", "How long to wait for a port that is in use [default: 5s]",
        |all, time| put(&mut all.limits.bind, time.duration())),
    one("limits.request_size", "SIZE", "The arguments of one request [default: 512MiB]",
        |all, size| put(&mut all.limits.request_size, size.size())),
    one("limits.held_size", "SIZE", "How much of a request is held until it can be checked [default: 1MiB]",
        |all, size| put(&mut all.limits.held_size, size.size())),
    one("limits.commands_per_second", "N", "For each connection [default: 10000 with authentication, else any]",
        |all, n| put(&mut all.limits.commands_per_second, n.number(1..=1_000_000_000).map(Some))),
];

/// A setting's text, before it is read.
pub(super) struct Value {
    pub text: String,
    /// Where a relative path starts.
    pub folder: PathBuf,
    /// How an error names the setting and its place.
    pub label: String,
}

fn expected(what: impl Display) -> SettingError {
    SettingError(format!("expected {what}"))
}

impl Value {
    fn trimmed(&self) -> &str {
        self.text.trim()
    }

    fn path(&self) -> PathBuf {
        Path::join(&self.folder, &self.text)
    }

    fn choice(&self, no: &str, yes: &str) -> Outcome<bool> {
        let position = [no, yes]
            .iter()
            .position(|word| self.trimmed().eq_ignore_ascii_case(word));
        position
            .map(|at| at == 1)
            .ok_or_else(|| expected(format!("{no} or {yes}")))
    }

    fn number<N: FromStr + PartialOrd + Display>(&self, range: RangeInclusive<N>) -> Outcome<N> {
        let number = self
            .trimmed()
            .parse()
            .ok()
            .filter(|number| range.contains(number));
        let (low, high) = (range.start(), range.end());
        number.ok_or_else(|| expected(format!("a whole number from {low} to {high}")))
    }

    fn duration(&self) -> Outcome<Duration> {
        let time = humantime::parse_duration(self.trimmed())
            .ok()
            .filter(|&time| time <= YEAR);
        time.ok_or_else(|| {
            expected(r#"up to a year, with its unit, such as "500ms", "10s" or "5m""#)
        })
    }

    fn timeout(&self) -> Outcome<Duration> {
        Some(self.duration()?)
            .filter(|time| !time.is_zero())
            .ok_or_else(|| expected("a time above zero"))
    }

    fn size(&self) -> Outcome<usize> {
        let size = parse_size::parse_size(self.trimmed()).ok();
        let size = size.filter(|size| (1 << 10..=1 << 31).contains(size));
        size.map(|size| size as usize)
            .ok_or_else(|| expected(r#"a size from "1KiB" to "2GiB""#))
    }

    fn add_to(&self, prefixes: &mut Vec<Prefix>) -> Outcome {
        self.text
            .clone()
            .try_into()
            .map(|prefix| prefixes.push(prefix))
    }
}

fn put<T>(place: &mut T, value: Outcome<T>) -> Outcome {
    value.map(|value| *place = value)
}

fn set_listen(all: &mut Settings, address: &Value) -> Outcome {
    let numeric = address
        .trimmed()
        .to_ascii_lowercase()
        .replace("localhost:", "127.0.0.1:");
    let address = numeric
        .parse()
        .map_err(|_| expected("an IP address and a port, such as 127.0.0.1:7379"));
    put(&mut all.listen, address)
}

fn add_rewrite(all: &mut Settings, pair: &Value) -> Outcome {
    let pair = pair.text.split_once('=');
    let (announced, actual) =
        pair.ok_or_else(|| expected("a pair, such as 10.0.0.7:6379=redis-a:6379"))?;
    all.rewrites.insert(announced.parse()?, actual.parse()?);
    Ok(())
}

fn set_operator_token(all: &mut Settings, token: &Value) -> Outcome {
    if token.trimmed().len() < MIN_OPERATOR_TOKEN_BYTES {
        return Err(expected(format!(
            "at least {MIN_OPERATOR_TOKEN_BYTES} characters"
        )));
    }
    put(&mut all.operator_token, Ok(Some(token.text.clone())))
}

fn set_queues_path(all: &mut Settings, path: &Value) -> Outcome {
    let path = path.trimmed().trim_end_matches('/');
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"/-_".contains(&byte);
    let is_taken = ["/metrics", "/connections", "/healthz", "/readyz"].contains(&path);
    if !path.starts_with('/') || !path.bytes().all(is_plain) || is_taken {
        return Err(expected(
            "a plain path that is not in use, such as /queuing",
        ));
    }
    put(&mut all.queuing.path, Ok(path.into()))
}

fn set_namespace(all: &mut Settings, prefix: &Value) -> Outcome {
    let checked = queues::check_namespace(prefix.text.as_bytes());
    checked.map_err(|error| SettingError(error.to_string()))?;
    put(&mut all.queuing.namespace, Ok(prefix.text.clone()))
}

fn set_tls_key(all: &mut Settings, file: &Value) -> Outcome {
    let chain = all.certificate.as_ref();
    let chain = chain.ok_or_else(|| SettingError("it also needs tls.certificate".into()))?;
    put(
        &mut all.identity,
        Identity::open(chain, &file.path()).map(Some),
    )
}

fn set_key_set(all: &mut Settings, place: &Value) -> Outcome {
    match place.text.contains("://") {
        true => set_keys(all, KeySource::set_url(place.trimmed())),
        false => set_keys(all, KeySource::set_file(&place.path())),
    }
}

fn set_keys(all: &mut Settings, source: Outcome<KeySource>) -> Outcome {
    match all.tokens.source.replace(source?) {
        Some(_) => Err(expected(
            "only one of jwt.secret, jwt.public_key and jwt.jwks",
        )),
        None => Ok(()),
    }
}
