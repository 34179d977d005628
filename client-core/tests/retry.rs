//! The delays of a retry policy, and when it gives up.

use core::time::Duration;

use resplet_core::config::RetryPolicy;

const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

/// The first six delays in milliseconds, when each try fails at once.
fn schedule(policy: RetryPolicy) -> Vec<u128> {
    let mut elapsed = Duration::ZERO;
    let next = |failures| {
        let delay = policy.without_jitter().delay(failures, elapsed, u32::MAX)?;
        elapsed += delay;
        Some(delay.as_millis())
    };
    (1..=6).map_while(next).collect()
}

#[test]
fn delays_grow_as_chosen_up_to_the_cap() {
    assert_eq!(schedule(RetryPolicy::constant(ms(7))), [7; 6]);
    let linear = RetryPolicy::linear(ms(10), ms(45));
    assert_eq!(schedule(linear), [10, 20, 30, 40, 45, 45]);
    let exponential = RetryPolicy::exponential(ms(10), ms(100));
    assert_eq!(schedule(exponential), [10, 20, 40, 80, 100, 100]);
    let immediate = exponential.with_immediate_first_retry();
    assert_eq!(schedule(immediate), [0, 10, 20, 40, 80, 100]);
}

#[test]
fn a_policy_gives_up_at_its_limit_of_tries_or_of_time() {
    let policy = RetryPolicy::constant(ms(10));
    assert_eq!(schedule(policy.with_max_tries(3)), [10, 10]);
    assert_eq!(schedule(policy.with_max_tries(1)), []);
    assert_eq!(schedule(policy.with_max_time(ms(30))), [10, 10, 10]);
    assert_eq!(schedule(policy.with_max_time(ms(29))), [10, 10]);
}

#[test]
fn the_default_stays_at_four_seconds_and_never_gives_up() {
    let policy = RetryPolicy::DEFAULT;
    assert_eq!(schedule(policy), [100, 200, 400, 800, 1600, 3200]);
    let century = Duration::from_secs(100 * 365 * 86_400);
    for failures in [7, 32, 33, 64, 65, 1 << 31] {
        assert_eq!(policy.delay(failures, century, 0), Some(ms(4000)));
    }
}

#[test]
fn jitter_spreads_evenly_over_the_second_half_of_a_delay() {
    let policy = RetryPolicy::constant(ms(800));
    let delay = |random| policy.delay(1, Duration::ZERO, random).unwrap();
    let quarters = [0, 1 << 30, 2 << 30, 3 << 30].map(delay);
    assert_eq!(quarters, [800, 700, 600, 500].map(ms));
    assert_eq!(delay(u32::MAX).as_millis(), 400);
}

#[test]
fn extreme_delays_neither_vanish_nor_wrap() {
    let tiny = RetryPolicy::constant(Duration::from_nanos(1));
    assert_eq!(schedule(tiny), [1; 6]);
    let huge = RetryPolicy::exponential(Duration::MAX, Duration::MAX);
    assert_eq!(schedule(huge), [u32::MAX.into(); 6]);
    let jittered = huge.delay(40, Duration::ZERO, u32::MAX).unwrap();
    assert_eq!(jittered.as_secs() / 86_400, 24);
}
