//! Finds the scripts that an interpreter runs, from its command line.

use crate::known_programs;

/// How one interpreter's options are written. Each list is separated by spaces.
struct Syntax {
    /// The options that take the next item as their value.
    with_value: &'static str,
    /// The options after which no script is named, because the code is on the command line or the standard input.
    without_script: &'static str,
}

/// Returns the syntax of the interpreter with this file name, which may end in a version.
fn syntax(name: &str) -> Option<Syntax> {
    let (with_value, without_script) = match name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.') {
        "python" | "pypy" | "platform-python" => ("-W -X --check-hash-based-pycs", "-c"),
        "node" | "nodejs" => (
            "-r --require --import --loader --experimental-loader -C --conditions --env-file --title",
            "-e --eval -p --print",
        ),
        "perl" => ("-I", "-e -E"),
        "ruby" => ("-I -r -C -E", "-e"),
        "php" => ("-c -d -z", "-r -S"),
        "lua" | "luajit" => ("-l", "-e"),
        "java" => ("", ""),
        // BusyBox has many other programs, and its command line names it as sh when it is a shell.
        shell if known_programs::is_shell(shell) && shell != "busybox" => ("-o -O +o +O --rcfile --init-file", "-c -s"),
        _ => return None,
    };
    Some(Syntax { with_value, without_script })
}

pub fn is_interpreter(name: &str) -> bool {
    syntax(name).is_some() || known_programs::is_shell(name)
}

/// What an interpreter has been told to run.
#[derive(Debug, PartialEq)]
pub enum Entry<'a> {
    /// A path, as the command line spells it. For Java it may be a glob.
    Script(&'a str),
    /// A path that Node completes, if it is a directory or lacks its ending.
    NodeModule(&'a str),
    /// The name of a Python module, such as `app.server`.
    PythonModule(&'a str),
}

/// Returns what a command line runs. Empty unless the command is an interpreter.
pub fn entries(argv: &[String]) -> Vec<Entry<'_>> {
    let Some((program, arguments)) = argv.split_first() else { return Vec::new() };
    let name = program.rsplit('/').next().unwrap_or_default();
    if name == "java" {
        return jar_files(arguments).into_iter().map(Entry::Script).collect();
    }
    let Some(syntax) = syntax(name) else { return Vec::new() };
    let mut arguments = arguments.iter().map(String::as_str);
    while let Some(argument) = arguments.next() {
        if !argument.starts_with(['-', '+']) {
            let is_incomplete = name.starts_with("node") && !argument.ends_with("js");
            return vec![if is_incomplete { Entry::NodeModule(argument) } else { Entry::Script(argument) }];
        }
        if let Some(module) = argument.strip_prefix("-m").filter(|rest| name.contains("py") && !rest.is_empty()) {
            return vec![Entry::PythonModule(module)];
        }
        if name.contains("py") && has_option(argument, "-m") {
            return arguments.next().map(Entry::PythonModule).into_iter().collect();
        }
        if argument == "-" || has_option(argument, syntax.without_script) {
            break;
        }
        if has_option(argument, syntax.with_value) {
            arguments.next();
        }
    }
    Vec::new()
}

/// Whether `argument` is one of the `options`, or is a few short options that end in one, as `-ec` does.
fn has_option(argument: &str, options: &str) -> bool {
    let letters = argument.strip_prefix('-').filter(|rest| rest.len() <= 4 && rest.chars().all(char::is_alphabetic));
    options.split_whitespace().any(|option| {
        option == argument
            || letters.zip(option.strip_prefix('-')).is_some_and(|(letters, last)| letters.ends_with(last))
    })
}

fn jar_files(arguments: &[String]) -> Vec<&str> {
    let mut jars = Vec::new();
    for (option, value) in arguments.iter().zip(arguments.iter().skip(1)) {
        match option.as_str() {
            "-jar" => return vec![value],
            "-cp" | "-classpath" | "--class-path" => {
                jars = value.split(':').filter(|entry| entry.ends_with(".jar") || entry.ends_with("/*")).collect();
            }
            _ => {}
        }
    }
    jars
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scripts_of(line: &str) -> String {
        let argv = Vec::from_iter(line.split(' ').map(String::from));
        let describe = |entry| match entry {
            Entry::Script(path) => path.to_owned(),
            Entry::NodeModule(name) | Entry::PythonModule(name) => format!("module {name}"),
        };
        Vec::from_iter(entries(&argv).into_iter().map(describe)).join(" ")
    }

    #[test]
    fn the_script_is_the_first_argument_that_no_option_takes() {
        for (line, expected) in [
            ("/usr/bin/python3.11 -u -W ignore /opt/app.py /etc/app.conf", "/opt/app.py"),
            ("python3 -m http.server /srv", "module http.server"),
            ("python3 -um app /srv", "module app"),
            ("python3 -mapp /srv", "module app"),
            ("node . --port 80", "module ."),
            ("node -r /opt/trace.js --max-old-space-size=64 server.js", "server.js"),
            ("/bin/bash -euo pipefail /opt/run.sh", "/opt/run.sh"),
            ("/bin/sh -ec /opt/run.sh", ""),
            ("perl -Mbase -wT /opt/d.pl", "/opt/d.pl"),
            ("java -Xmx1g -jar /opt/app.jar -jar other.jar", "/opt/app.jar"),
            ("java -cp /opt/conf:/opt/lib/*:/opt/a.jar Main", "/opt/lib/* /opt/a.jar"),
            ("busybox httpd /srv", ""),
            ("/usr/bin/containerd /etc/containerd/config.toml", ""),
        ] {
            assert_eq!(scripts_of(line), expected, "{line}");
        }
    }

    #[test]
    fn neither_options_before_a_script_nor_anything_after_it_changes_which_is_found() {
        let mut random = fastrand::Rng::with_seed(1);
        let options = ["-u", "-B", "-OO", "-W error", "-X dev", "-Werror", "--check-hash-based-pycs never"];
        let anything = ["-c", "-m", "-", "--", "-W", "", "é", "/etc/other.py"];
        for _ in 0..1000 {
            let mut pick = |pieces: &[&str]| -> String {
                (0..random.usize(..5)).map(|_| format!(" {}", pieces[random.usize(..pieces.len())])).collect()
            };
            let line = format!("python3{} /opt/app.py{}", pick(&options), pick(&anything));
            assert_eq!(scripts_of(&line), "/opt/app.py", "{line}");
        }
    }
}
