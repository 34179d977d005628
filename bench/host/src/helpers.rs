//! `helpers`: each helper, uncontended, beside the very commands that it sends, through redis-rs.

use std::time::Duration;

use redis::{Cmd, Value};
use resplet_embassy::helpers::{Filter, HelperError, Helpers, HostRuntime};

use crate::{Clients, race::Race};

const TURNS: usize = 100;
const HOUR: Duration = Duration::from_secs(3600);
const FILTER: Filter = Filter {
    capacity: 10_000,
    one_error_in: 100,
};

pub async fn run(clients: &Clients) {
    let (redis, helpers) = (clients.ours, Helpers::new(clients.ours, HostRuntime));
    let make = async || Ok::<_, HelperError>(7_u32);
    let fill = async |key| helpers.get_or_create(key, HOUR, make).await;
    let act = async |key| Ok(helpers.idempotent(key, "f", HOUR, make).await?.into_value() == 7);

    row(clients, "lock-release", async || {
        helpers.lock("h:lock", HOUR, HOUR).await?.release().await
    })
    .await;
    row(clients, "lease-release", async || {
        helpers.lease("h:lease", HOUR, HOUR).await?.release().await
    })
    .await;
    row(clients, "permit-release", async || {
        let mut permit = helpers.permit("h:permit", 3, HOUR, HOUR).await?;
        permit.release().await
    })
    .await;
    row(clients, "fixed-window", async || {
        Ok(helpers.rate_limit("h:window", 1 << 20, HOUR).await?.allowed)
    })
    .await;
    row(clients, "token-bucket", async || {
        let admission = helpers.token_bucket("h:bucket", 1 << 20, HOUR, 1).await?;
        Ok(admission.allowed)
    })
    .await;
    row(clients, "cache-hit", async || Ok(fill("h:hit").await? == 7)).await;
    row(clients, "cache-miss", async || {
        Ok(fill("h:miss").await? == 7 && redis.unlink("h:miss").await? == 1)
    })
    .await;
    row(clients, "action-replay", async || act("h:replay").await).await;
    row(clients, "action-run", async || {
        Ok(act("h:run").await? && redis.unlink("h:run").await? == 1)
    })
    .await;
    row(clients, "once", async || {
        Ok(helpers.once("h:once", HOUR).await? && redis.unlink("h:once").await? == 1)
    })
    .await;
    row(clients, "incr-take", async || {
        let sum = helpers.incr_up_to("h:n", 1, 1).await?;
        Ok((sum, helpers.take("h:n", 1).await?) == (Some(1), Some(0)))
    })
    .await;
    row(clients, "compare-and-set", async || {
        helpers.compare_and_set("h:n", Some(0), 0).await
    })
    .await;
    row(clients, "join-list-leave", async || {
        helpers.join("h:room", 7, HOUR).await?;
        let present: Vec<u32> = helpers.present("h:room").await?;
        Ok(present == [7] && helpers.leave("h:room", 7).await?)
    })
    .await;
    row(clients, "push-list-recent", async || {
        helpers.push_recent("h:log", 10, 7).await?;
        Ok(helpers.recent::<Vec<u32>>("h:log", 10).await?[0] == 7)
    })
    .await;
    row(clients, "seen-contains", async || {
        helpers.seen_before("h:seen", FILTER, 7).await?;
        helpers.might_contain("h:seen", 7).await
    })
    .await;
}

/// `turn` says whether it got what it expected. The peer gets its commands ready made, with one
/// owner token for all turns.
async fn row(clients: &Clients, name: &str, turn: impl AsyncFn() -> Result<bool, HelperError>) {
    let turn = async || assert_eq!(turn().await, Ok(true), "{name}");
    // The first turn loads the scripts.
    turn().await;
    let commands = record(clients, turn()).await;
    let ours = async || {
        for _ in 0..TURNS {
            turn().await;
        }
    };
    let peer = async || {
        let mut peer = clients.peer.clone();
        for command in (0..TURNS).flat_map(|_| &commands) {
            command.query_async::<Value>(&mut peer).await.unwrap();
        }
    };
    let race = Race::new(name, TURNS).enter("resplet", &ours);
    let results = race.enter("redis-rs", &peer).run().await;
    results.print_cpu("helpers");
}

/// The commands that `turn` sends, from the server's slow log.
async fn record(clients: &Clients, turn: impl Future<Output = ()>) -> Vec<Cmd> {
    let server = &clients.server;
    let log_over = |micros| server.run(&["CONFIG", "SET", "slowlog-log-slower-than", micros]);
    server.run(&["SLOWLOG", "RESET"]);
    log_over("0");
    turn.await;
    log_over("10000");
    let entries: Vec<Vec<Value>> = server.command(&["SLOWLOG", "GET", "-1"]);
    let commands = entries.iter().rev().filter_map(|entry| {
        let words: Vec<String> = redis::from_redis_value_ref(&entry[3]).unwrap();
        // The log also has what the scripts call, which is none of these.
        let sent = ["EVALSHA", "LRANGE", "UNLINK"].contains(&words[0].as_str());
        sent.then(|| Cmd::new().arg(words).clone())
    });
    let commands: Vec<_> = commands.collect();
    assert!(!commands.is_empty(), "the slow log shows no command");
    commands
}
