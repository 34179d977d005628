//! `cargo xtask bench` and `cargo xtask size`: gathers figures and holds them against targets.

mod elf;
mod firmware;
mod report;
mod row;

use anyhow::{Result, ensure};

use crate::process::Run;
use crate::tools::{Tools, programs};
use crate::{announce, build, check_names};
use report::Target::{self, AtMost, EachRatio, MeanRatio, Ratios};
use row::Row;

/// A program that measures, and the figures that it yields.
pub struct Suite {
    /// Returns the rows of the given ids, and perhaps of its other ids.
    measure: fn(&mut Tools, &[&str]) -> Result<Vec<Row>>,
    figures: &'static [(&'static str, Target)],
}

pub const SPEED: &[Suite] = &[
    Suite {
        measure: codec,
        figures: &[
            (
                "parse",
                MeanRatio {
                    mean: 2.5,
                    each: 1.5,
                },
            ),
            (
                "encode",
                MeanRatio {
                    mean: 2.5,
                    each: 1.5,
                },
            ),
            (
                "slot",
                MeanRatio {
                    mean: 2.0,
                    each: 1.0,
                },
            ),
        ],
    },
    Suite {
        measure: host,
        figures: &[
            ("host-cpu", EachRatio(3.0)),
            ("host-rate", Ratios(&[2.0, 1.5, 1.0])),
        ],
    },
    Suite {
        measure: browser,
        figures: &[
            (
                "browser-cpu",
                MeanRatio {
                    mean: 4.0,
                    each: 2.0,
                },
            ),
            ("browser-rate", Ratios(&[3.0, 1.6, 1.0])),
        ],
    },
    Suite {
        measure: |tools, _| firmware::instructions(tools),
        figures: &[("m0-instructions", AtMost(2_500.0))],
    },
];

pub const SIZE: &[Suite] = &[
    Suite {
        measure: |tools, _| firmware::sizes(tools),
        figures: &[("flash", AtMost(12_288.0)), ("ram", AtMost(2_048.0))],
    },
    Suite {
        measure: |tools, _| package(tools),
        figures: &[("package", AtMost(60_000.0))],
    },
];

pub fn ids(suites: &[Suite]) -> Vec<&'static str> {
    suites
        .iter()
        .flat_map(|suite| suite.figures)
        .map(|(id, _)| *id)
        .collect()
}

/// Measures and prints. A missed target is a result, not a failure.
pub fn run(tools: &mut Tools, suites: &[Suite], options: &[&str]) -> Result<()> {
    let json = options.contains(&"--json");
    let chosen: Vec<_> = options
        .iter()
        .copied()
        .filter(|option| *option != "--json")
        .collect();
    check_names(&chosen, &ids(suites))?;

    let mut table = report::Table::default();
    for suite in suites {
        let wanted = suite
            .figures
            .iter()
            .filter(|(id, _)| chosen.is_empty() || chosen.contains(id));
        let ids: Vec<_> = wanted.clone().map(|(id, _)| *id).collect();
        if ids.is_empty() {
            continue;
        }
        announce(format_args!("Measuring {}", ids.join(", ")));
        let measured = (suite.measure)(tools, &ids)?;
        for (id, target) in wanted {
            let rows: Vec<_> = measured.iter().filter(|row| row.id == *id).collect();
            ensure!(!rows.is_empty(), "nothing was reported for {id}");
            table.add(&rows, target)?;
            if json {
                rows.iter().for_each(|row| println!("{}", row.to_json()));
            }
        }
    }
    if !json {
        print!("\n{table}");
    }
    Ok(())
}

fn codec(tools: &mut Tools, ids: &[&str]) -> Result<Vec<Row>> {
    tools.need_hiredis()?;
    cargo_benchmark(tools, "bench/codec", ids)
}

fn host(tools: &mut Tools, ids: &[&str]) -> Result<Vec<Row>> {
    tools.need(&programs::REDIS)?;
    cargo_benchmark(tools, "bench/host", ids)
}

fn cargo_benchmark(tools: &Tools, workspace: &str, ids: &[&str]) -> Result<Vec<Row>> {
    let mut cargo = tools.cargo("run --release --");
    Row::parse_lines(&cargo.args(ids).current_dir(workspace).read()?)
}

fn browser(tools: &mut Tools, ids: &[&str]) -> Result<Vec<Row>> {
    tools.need(&programs::REDIS)?;
    tools.need(&programs::CHROMIUM)?;
    build::bridge(tools, "release")?;
    build::web(tools)?;
    Row::parse_lines(&tools.npm_script("bench")?.args(ids).read()?)
}

fn package(tools: &mut Tools) -> Result<Vec<Row>> {
    build::web(tools)?;
    Row::parse_lines(&tools.npm_script("size")?.read()?)
}
