//! Prints what the firmware has stored on the server at the given URL, and removes it.

use std::error::Error;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let url = std::env::args().nth(1).ok_or("give the server's URL")?;
    let take = async |redis: resplet_embassy::Client<'_>| redis.getdel("greeting").await;
    let greeting: Option<String> = resplet_embassy::with_client(&url, take).await??;
    print!("{}", greeting.ok_or("the firmware stored nothing")?);
    Ok(())
}
