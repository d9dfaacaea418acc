//! `planetfall check`: what is wrong with a world.

use anyhow::{Result, ensure};
use bytesize::ByteSize;

use super::{print_line, to_the_end};
use crate::{
    app::{
        batch::BatchRun,
        check::{Finding, Findings, HeavyAsset, Severity, Whereabouts, check},
        config::Config,
        inspection::Inspection,
        sink::NullSink,
        survey::Survey,
    },
    base::text::printable,
    entity::{prop, tables::Generation},
    overte::address::Address,
    scripts::ScriptStats,
    server::oversized_properties,
};

pub async fn run(address: &Address, as_json: bool, config: &Config) -> Result<()> {
    let mut visit = Inspection::new(&Config {
        after: None,
        ..config.clone()
    });
    let outcome = to_the_end(async {
        let findings = match examine(address, &mut visit, config).await {
            Ok(findings) => findings,
            Err(error) if as_json => unreadable(&error),
            Err(error) => return Err(error),
        };
        match as_json {
            true => print_line(serde_json::to_string_pretty(&findings)?)?,
            false => print(&findings, address)?,
        }
        let faults = count(&findings, Severity::Fault);
        ensure!(faults == 0, "the world has {}", counted(faults, "fault"));
        Ok(())
    });
    let outcome = outcome.await;
    visit.end(outcome).await
}

async fn examine(address: &Address, visit: &mut Inspection, config: &Config) -> Result<Findings> {
    let survey = Survey::of(address, visit, config).await?;
    let mut scripts = ScriptStats::default();
    if !config.no_scripts
        && survey
            .entities
            .iter()
            .any(|entity| !entity.text(prop::SCRIPT).is_empty())
    {
        let mut run = BatchRun::new(
            &Config {
                report: None,
                ..config.clone()
            },
            NullSink::default(),
            None,
        );
        let outcome = run
            .run(address)
            .await
            .map(|world| scripts = world.scripting().stats());
        run.end(outcome).await?;
    }
    Ok(check(&survey, &scripts, |entity| {
        oversized_properties(entity, Generation::newest())
    }))
}

fn unreadable(error: &anyhow::Error) -> Findings {
    let message = format!("{error:#}");
    let line = message
        .rsplit_once(" at line ")
        .and_then(|(_, rest)| rest.split(' ').next()?.parse().ok());
    Findings {
        findings: vec![Finding {
            severity: Severity::Fault,
            kind: "file",
            message,
            at: Whereabouts {
                line,
                ..Whereabouts::default()
            },
        }],
        ..Findings::default()
    }
}

fn count(findings: &Findings, severity: Severity) -> usize {
    findings
        .findings
        .iter()
        .filter(|finding| finding.severity == severity)
        .count()
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

fn entity_words(at: &Whereabouts) -> String {
    let name = at
        .name
        .as_ref()
        .map_or("an entity with no name".into(), |name| {
            format!("\"{name}\"")
        });
    printable(&format!(
        "{name}{}",
        at.id
            .as_ref()
            .map(|id| format!(" {id}"))
            .unwrap_or_default()
    ))
}

fn print(findings: &Findings, address: &Address) -> Result<()> {
    for Finding {
        severity,
        message,
        at,
        ..
    } in &findings.findings
    {
        let place = at
            .line
            .map(|line| format!("{}:{line}: ", printable(address.name())))
            .unwrap_or_default();
        let word = if *severity == Severity::Fault {
            "fault"
        } else {
            "warning"
        };
        print_line(format!(
            "{place}{word}: {}: {}",
            entity_words(at),
            printable(message)
        ))?;
    }
    for (title, assets) in [
        ("models", &findings.heaviest_models),
        ("textures", &findings.heaviest_textures),
    ] {
        if !assets.is_empty() {
            print_line(format!("The heaviest {title}:"))?;
        }
        assets
            .iter()
            .try_for_each(|asset| print_line(heavy_words(asset)))?;
    }
    print_line(format!(
        "{} and {} in {} {}",
        counted(count(findings, Severity::Fault), "fault"),
        counted(count(findings, Severity::Warning), "warning"),
        findings.entities,
        if findings.entities == 1 {
            "entity"
        } else {
            "entities"
        }
    ))
}

fn heavy_words(asset: &HeavyAsset) -> String {
    let measures = [
        asset.triangles.map(|count| counted(count, "triangle")),
        asset
            .pixels
            .map(|[width, height]| format!("{width} x {height}")),
        asset
            .bytes
            .map(|bytes| ByteSize(bytes as u64).display().si().to_string()),
    ];
    let line = asset
        .at
        .line
        .map(|line| format!(", line {line}"))
        .unwrap_or_default();
    let measures = Vec::from_iter(measures.into_iter().flatten()).join(", ");
    format!(
        "  {measures}: {}, for {}{line}",
        printable(&asset.url),
        entity_words(&asset.at)
    )
}
