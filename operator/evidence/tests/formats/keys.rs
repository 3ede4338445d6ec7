//! Keys from the real `openssl` and `ssh-keygen`.

use std::process::Command;

use nodevouch_evidence::{KeyError, PublicKey, SigningKey};

/// Runs each script in turn in one new directory, and returns what they print.
fn run_scripts<const N: usize>(scripts: [&str; N]) -> [String; N] {
    let directory = tempfile::tempdir().unwrap();
    scripts.map(|script| {
        let output = Command::new("sh").args(["-ec", script]).current_dir(&directory).output().unwrap();
        assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    })
}

const OPENSSL: [&str; 2] = ["openssl genpkey -algorithm ed25519 | tee key", "openssl pkey -in key -pubout"];
const OPENSSH: [&str; 2] = ["ssh-keygen -q -t ed25519 -N '' -C 'maild on n1' -f key; cat key", "cat key.pub"];

/// Returns the base64 of a PEM file, on one line.
fn body(pem: &str) -> String {
    pem.lines().filter(|line| !line.starts_with("-----")).collect()
}

#[test]
fn a_public_key_is_the_same_however_it_is_pasted() {
    for [private, public] in [run_scripts(OPENSSL), run_scripts(OPENSSH)] {
        let key = private.parse::<SigningKey>().unwrap().public();
        for saved in [private.replace('\n', "\r\n"), format!("\u{feff}{private}\n\n"), private.trim().into()] {
            assert_eq!(saved.parse::<SigningKey>().map(|key| key.public()), Ok(key), "{saved:?}");
        }
        for pasted in [
            public.replace('\n', "\r\n"),
            public.replace('\n', " "),
            public.replace('\n', ""),
            format!("\u{feff}\n  {}", public.replace('\n', "\n  ")),
            public.strip_prefix("ssh-ed25519 ").map_or(body(&public), |rest| rest[..68].into()),
            key.to_string(),
            key.to_string().replace('=', ""),
            key.to_pem(),
            hex::encode(key.as_bytes()),
            hex::encode_upper(key.as_bytes()),
        ] {
            assert_eq!(pasted.parse(), Ok(key), "{pasted:?}");
        }
        assert_eq!(public.repeat(2).parse::<PublicKey>(), Err(KeyError::NotPublic));
        assert_eq!(public.parse::<SigningKey>().err(), Some(KeyError::Public));
        for pasted in [format!("{public}{private}"), private.replace('\n', " "), body(&private), private] {
            assert_eq!(pasted.parse::<PublicKey>(), Err(KeyError::Private));
        }
    }
}

#[test]
fn openssl_reads_the_keys_that_we_write() {
    let key = SigningKey::from_seed(&[7; 32]);
    assert_eq!(run_scripts([&format!("echo '{}' | openssl pkey -pubout", *key.to_pem())]), [key.public().to_pem()]);
    assert!(!format!("{key:?}").contains("7, 7"));
}

#[test]
fn other_keys_are_refused_for_what_they_are() {
    let [x25519, x25519_public, ecdsa, ecdsa_public, encrypted, protected] = run_scripts([
        "openssl genpkey -algorithm x25519 | tee x",
        "openssl pkey -in x -pubout",
        "ssh-keygen -q -t ecdsa -N '' -f e; cat e",
        "cat e.pub",
        "openssl genpkey -algorithm ed25519 -aes256 -pass pass:passphrase",
        "ssh-keygen -q -t ed25519 -N passphrase -a 1 -f p; cat p",
    ]);
    let private = [x25519, ecdsa, encrypted, protected].map(|text| text.parse::<SigningKey>().unwrap_err());
    assert_eq!(private, [KeyError::NotPrivate, KeyError::NotPrivate, KeyError::Encrypted, KeyError::Encrypted]);
    for text in [x25519_public, ecdsa_public, String::new(), "ab".repeat(31)] {
        assert_eq!(text.parse::<PublicKey>(), Err(KeyError::NotPublic), "{text}");
    }
    // Points of order 1, 4 and 8.
    let order_8 = "26e8958fc2b227b045c3f489f2ef98f0d5dfac05d3c63339b13802886d53fc05";
    for weak in [format!("01{}", "00".repeat(31)), "00".repeat(32), order_8.into()] {
        assert_eq!(weak.parse::<PublicKey>(), Err(KeyError::Weak), "{weak}");
    }
}
