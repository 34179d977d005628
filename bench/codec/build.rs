//! Links hiredis from the prefix in `RESPLET_HIREDIS`.

fn main() {
    println!("cargo::rerun-if-env-changed=RESPLET_HIREDIS");
    // Formatting and lints link nothing, so they work without it.
    let Ok(prefix) = std::env::var("RESPLET_HIREDIS") else {
        println!("cargo::warning=to link, set RESPLET_HIREDIS to the prefix of hiredis 1.3");
        return;
    };
    println!("cargo::rustc-link-search=native={prefix}/lib");
    println!("cargo::rustc-link-lib=hiredis");
    println!("cargo::rustc-link-arg=-Wl,-rpath,{prefix}/lib");
}
