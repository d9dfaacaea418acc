//! Errors are worded for a terminal. This rewords their advice for someone who has only the panel.

const REWORDED: [(&str, &str); 8] = [
    (
        "Check the address and port, that the domain is running and that UDP gets through, or wait longer with --timeout",
        "Check the address, or try again later",
    ),
    ("Log in with `planetfall login`", "Log in on the World page"),
    (
        "with `planetfall login`, or on the panel",
        "on the World page",
    ),
    (
        "After `planetfall logout`",
        "If you log out on the World page",
    ),
    ("delete it with `planetfall logout`", "log out"),
    (
        "--offline allows no HTTP request",
        "Planetfall was started offline",
    ),
    ("with --no-scripts", "without scripts"),
    (
        "the folder given with --map",
        "the folder that it is read from",
    ),
];

/// What is left of a flag or a variable is cut off, with its clause.
pub fn for_the_panel(error: &str) -> String {
    let mut text = REWORDED
        .iter()
        .fold(error.to_owned(), |text, (old, new)| text.replace(old, new));
    while let Some(at) = [" --", " RUST_LOG="]
        .iter()
        .find_map(|mark| text.find(mark))
        && let Some(start) = ["; ", ", or "]
            .iter()
            .filter_map(|joint| text[..=at].rfind(joint))
            .max()
    {
        // A cause may follow the advice.
        let end = text[at..]
            .find(": ")
            .map_or(text.len(), |length| at + length);
        text.drain(start..end);
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn flags_go_and_causes_stay() {
        for (error, shown) in [
            (
                "cannot reach it; check the network, or name another with --directory: refused",
                "cannot reach it; check the network: refused",
            ),
            (
                "a firewall may be blocking; --timeout waits longer",
                "a firewall may be blocking",
            ),
            (
                "it is not in the cache; run once without --offline",
                "it is not in the cache",
            ),
            ("cannot find \"a --b\"", "cannot find \"a --b\""),
        ] {
            assert_eq!(for_the_panel(error), shown);
        }
    }
}
