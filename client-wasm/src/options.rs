//! Reads the options of `connect` and `queues`. JavaScript has checked their types and ranges.

use alloc::string::String;
use core::time::Duration;

use resplet_core::{
    config::{Config, ConfigError, Protocol, RetryPolicy, Settings},
    queues,
    session::ClusterSettings,
};
use wasm_bindgen::prelude::*;

use crate::time;

const DEFAULT_RING_SIZE: usize = 4_096;
const DEFAULT_MAX_LINKS: usize = 16;
const DEFAULT_MAX_REPLY_BYTES: u32 = 128 << 20;
/// The first and the longest, where a `retry` leaves them out.
const DEFAULT_LINK_DELAYS: [Duration; 2] = [Duration::from_millis(100), Duration::from_secs(4)];
const DEFAULT_ITEM_DELAYS: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(60)];

#[wasm_bindgen]
extern "C" {
    pub type Options;

    #[wasm_bindgen(method, getter = timeoutMs)]
    fn timeout_ms(this: &Options) -> Option<f64>;
    #[wasm_bindgen(method, getter = idlePingMs)]
    fn idle_ping_ms(this: &Options) -> Option<f64>;
    #[wasm_bindgen(method, getter)]
    fn database(this: &Options) -> Option<u32>;
    #[wasm_bindgen(method, getter)]
    pub fn name(this: &Options) -> Option<String>;
    #[wasm_bindgen(method, getter)]
    fn protocol(this: &Options) -> Option<u32>;
    #[wasm_bindgen(method, getter = ringSize)]
    fn given_ring_size(this: &Options) -> Option<usize>;
    #[wasm_bindgen(method, getter = maxLinks)]
    fn given_max_links(this: &Options) -> Option<usize>;
    #[wasm_bindgen(method, getter = maxReplyBytes)]
    fn given_max_reply_bytes(this: &Options) -> Option<u32>;
    #[wasm_bindgen(method, getter)]
    fn retry(this: &Options) -> Option<Retry>;
    #[wasm_bindgen(method, getter)]
    fn proxy(this: &Options) -> Option<bool>;
    #[wasm_bindgen(method, getter = replicaReads)]
    fn replica_reads(this: &Options) -> Option<bool>;

    pub type QueueOptions;

    #[wasm_bindgen(method, getter)]
    fn buckets(this: &QueueOptions) -> Option<u8>;
    #[wasm_bindgen(method, getter = maxLength)]
    fn max_length(this: &QueueOptions) -> Option<u32>;
    #[wasm_bindgen(method, getter = retry)]
    fn item_retry(this: &QueueOptions) -> Option<Retry>;
    #[wasm_bindgen(method, indexing_getter)]
    fn millis(this: &QueueOptions, name: &str) -> Option<f64>;

    type Retry;

    #[wasm_bindgen(method, getter)]
    fn backoff(this: &Retry) -> Option<String>;
    #[wasm_bindgen(method, getter = delayMs)]
    fn delay_ms(this: &Retry) -> Option<f64>;
    #[wasm_bindgen(method, getter = maxDelayMs)]
    fn max_delay_ms(this: &Retry) -> Option<f64>;
    #[wasm_bindgen(method, getter)]
    fn jitter(this: &Retry) -> Option<bool>;
    #[wasm_bindgen(method, getter = immediateFirst)]
    fn immediate_first(this: &Retry) -> Option<bool>;
    #[wasm_bindgen(method, getter = maxTries)]
    fn max_tries(this: &Retry) -> Option<u32>;
    #[wasm_bindgen(method, getter = maxTimeMs)]
    fn max_time_ms(this: &Retry) -> Option<f64>;
}

impl Options {
    pub fn ring_size(&self) -> usize {
        self.given_ring_size().unwrap_or(DEFAULT_RING_SIZE)
    }

    pub fn max_links(&self) -> usize {
        self.given_max_links().unwrap_or(DEFAULT_MAX_LINKS)
    }

    pub fn max_reply_bytes(&self) -> u32 {
        self.given_max_reply_bytes()
            .unwrap_or(DEFAULT_MAX_REPLY_BYTES)
    }

    pub fn cluster_settings(&self) -> ClusterSettings {
        match self.replica_reads() {
            Some(true) => ClusterSettings::DEFAULT.with_replica_reads(),
            _ => ClusterSettings::DEFAULT,
        }
    }

    /// Everything but the name and the credentials, which [`named`] and each link add.
    pub fn settings(&self) -> Result<Settings, ConfigError> {
        let name = self.name();
        let mut config = named(name.as_deref())?;
        if let Some(timeout) = duration(self.timeout_ms()) {
            config = config.with_timeout(timeout);
        }
        if let Some(interval) = duration(self.idle_ping_ms()) {
            config = config.with_idle_ping(Some(interval).filter(|it| !it.is_zero()));
        }
        if let Some(database) = self.database() {
            config = config.with_database(database);
        }
        if self.protocol() == Some(2) {
            config = config.with_protocol(Protocol::Resp2);
        }
        if let Some(retry) = self.retry() {
            config = config.with_retry(retry.policy(DEFAULT_LINK_DELAYS));
        }
        if self.proxy() == Some(true) {
            config = config.with_proxy_mode()?;
        }
        Ok(config.settings)
    }
}

impl QueueOptions {
    pub fn settings(&self) -> queues::Settings {
        let mut settings = queues::Settings::DEFAULT;
        settings.buckets = self.buckets().unwrap_or(settings.buckets);
        settings.max_len = self.max_length();
        for (name, period) in [
            ("resendWindowMs", &mut settings.resend_window),
            ("leaseMs", &mut settings.lease),
            ("handlerTimeoutMs", &mut settings.handler_timeout),
            ("checkPeriodMs", &mut settings.check_period),
        ] {
            *period = duration(self.millis(name)).unwrap_or(*period);
        }
        settings.refresh = duration(self.millis("refreshMs")).unwrap_or(settings.lease / 2);
        if let Some(retry) = self.item_retry() {
            settings.retry = retry.policy(DEFAULT_ITEM_DELAYS);
        }
        settings
    }
}

impl Retry {
    fn policy(&self, [delay, cap]: [Duration; 2]) -> RetryPolicy {
        let delay = duration(self.delay_ms()).unwrap_or(delay);
        let cap = duration(self.max_delay_ms()).unwrap_or(cap.max(delay));
        let mut policy = match self.backoff().as_deref() {
            Some("constant") => RetryPolicy::constant(delay),
            Some("linear") => RetryPolicy::linear(delay, cap),
            _ => RetryPolicy::exponential(delay, cap),
        };
        if self.jitter() == Some(false) {
            policy = policy.without_jitter();
        }
        if self.immediate_first() == Some(true) {
            policy = policy.with_immediate_first_retry();
        }
        if let Some(tries) = self.max_tries() {
            policy = policy.with_max_tries(tries);
        }
        if let Some(time) = duration(self.max_time_ms()) {
            policy = policy.with_max_time(time);
        }
        policy
    }
}

/// A configuration whose login carries the connection's name.
pub fn named(name: Option<&str>) -> Result<Config<'_>, ConfigError> {
    name.map_or(Ok(unaddressed()), |name| unaddressed().with_name(name))
}

/// The bridge knows where the server is.
fn unaddressed() -> Config<'static> {
    Config::new("", 0)
}

#[inline(never)]
fn duration(millis: Option<f64>) -> Option<Duration> {
    time::duration(millis?).ok()
}
