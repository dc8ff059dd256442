//! Picks the cause out of a compiler's output.

/// The line of a compiler's output that names the first error.
pub fn first_error(output: &str) -> String {
    const SIGNS: [&str; 5] = ["error", "fatal", "cannot find", "no such file", "not found"];
    const LONGEST: usize = 240;
    let lines = || output.lines().map(str::trim).filter(|line| !line.is_empty());
    let names_error = |line: &&str| SIGNS.iter().any(|sign| line.to_lowercase().contains(sign));
    let line = lines().find(names_error).or_else(|| lines().next_back());
    let line = line.unwrap_or("it failed with no message");
    // The error is at the end of a long path, and nvcc's advice follows it.
    let start = line.find(": error").and_then(|end| line[..end].rfind('/')).map_or(0, |it| it + 1);
    let line = line[start..].split(" The nvcc flag").next().unwrap_or_default();
    line.chars().take(LONGEST).collect()
}
