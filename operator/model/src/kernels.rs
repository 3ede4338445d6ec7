//! Tells whether an installed kernel is newer than the running one.

use uapi_version::Version;

/// Returns the newest of the `installed` releases, if that is newer than `running`. A release is what `uname -r` prints.
pub fn newer_release<'a>(running: &str, installed: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let is_newer = |release: &&str| {
        // A debug or real-time flavour of the running version, or a file beside its image, is no upgrade.
        let is_other_flavour =
            version_number(release) == version_number(running) && letters(release) != letters(running);
        !version_number(release).is_empty() && !is_other_flavour && Version::from(*release) > Version::from(running)
    };
    installed.into_iter().filter(is_newer).max_by_key(|release| Version::from(*release))
}

/// The part before the first letter, such as `6.1.0-18` of `6.1.0-18-cloud-amd64`.
fn version_number(release: &str) -> &str {
    let end = release.find(|c: char| c.is_ascii_alphabetic()).unwrap_or(release.len());
    release[..end].trim_end_matches(|c: char| !c.is_ascii_digit())
}

fn letters(release: &str) -> String {
    release.chars().filter(char::is_ascii_alphabetic).collect()
}

/// Returns the description of the build in an x86 kernel image, such as `6.1.0-18-amd64 (builder@host) #1 SMP Debian
/// 6.1.76-1 (2024-02-01)`. `start` is the first 64 KiB of the image. `None` for any other file.
///
/// The offsets are those of the Linux/x86 Boot Protocol.
pub fn build_in_image(start: &[u8]) -> Option<&str> {
    if start.get(0x202..0x206)? != b"HdrS" {
        return None;
    }
    let offset = usize::from(u16::from_le_bytes(*start.get(0x20e..)?.first_chunk()?));
    std::ffi::CStr::from_bytes_until_nul(start.get(0x200 + offset..)?).ok()?.to_str().ok()
}

/// Whether `build`, from [`build_in_image`], is another build of the running release. `version` is what `uname -v`
/// prints. Debian and Ubuntu ship fixes under the same release.
pub fn is_other_build(build: &str, release: &str, version: &str) -> bool {
    build.split(' ').next() == Some(release) && !build.contains(version)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_later_version_counts_as_a_newer_kernel() {
        for (running, installed, is_newer) in [
            ("6.1.0-9-amd64", "6.1.0-18-amd64", true),
            ("6.1.0-18-amd64", "6.12.43+deb12-amd64", true),
            ("6.12.43+deb13-amd64", "6.12.43+deb13+1-amd64", true),
            ("5.15.0-91-generic", "5.15.0-101-generic", true),
            ("5.14.0-362.8.1.el9_3.x86_64", "5.14.0-362.13.1.el9_3.x86_64", true),
            ("5.14.0-362.el9.x86_64", "5.14.0-362.8.1.el9_3.x86_64", true),
            ("6.6.7-arch1-1", "6.6.7-arch2-1", true),
            ("6.6.8-0-lts", "6.6.10-0-lts", true),
            ("6.1.0-18-amd64", "6.1.0-18-amd64", false),
            ("6.1.0-18-amd64", "6.1.0-9-amd64", false),
            ("6.1.0-18-amd64", "6.1.0-18-rt-amd64", false),
            ("6.1.0-18-amd64", "6.1.0-18-amd64.dpkg-tmp", false),
            ("5.14.0-362.8.1.el9_3.x86_64", "5.14.0-362.8.1.el9_3.x86_64+debug", false),
            ("5.14.0-362.8.1.el9_3.x86_64", "0-rescue-9f2c1e5a", false),
            ("6.9.0", "6.9.0-rc7", false),
            ("6.6.8-0-lts", "lts", false),
        ] {
            assert_eq!(newer_release(running, [installed]).is_some(), is_newer, "{installed} over {running}");
        }
        assert_eq!(
            newer_release("6.1.0-9-amd64", ["6.1.0-10-amd64", "6.1.0-100-amd64", "6.1.0-99-amd64"]),
            Some("6.1.0-100-amd64")
        );
    }

    #[test]
    fn a_rebuild_of_the_running_release_shows_in_the_header_of_its_image() {
        let mut image = vec![0; 0x1000];
        image[0x202..0x206].copy_from_slice(b"HdrS");
        image[0x20e..0x210].copy_from_slice(&0x600u16.to_le_bytes());
        let text = b"6.1.0-18-amd64 (a@b) #1 SMP Debian 6.1.76-2 (2024-02-09)";
        image[0x800..][..text.len()].copy_from_slice(text);
        let build = build_in_image(&image).unwrap();
        assert!(is_other_build(build, "6.1.0-18-amd64", "#1 SMP Debian 6.1.76-1 (2024-02-01)"));
        assert!(!is_other_build(build, "6.1.0-18-amd64", "#1 SMP Debian 6.1.76-2 (2024-02-09)"));
        assert!(!is_other_build(build, "6.1.0-1", "#2"));
        for length in 0..=0x800 + text.len() {
            assert_eq!(build_in_image(&image[..length]), None, "cut to {length} bytes");
        }
    }

    #[test]
    fn whatever_offset_a_header_gives_the_text_is_the_one_there_or_none() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let mut image: Vec<_> = (0..random.usize(0x210..0x400)).map(|_| random.u8(..0x84)).collect();
            let offset = random.u16(..0x300);
            image[0x202..0x206].copy_from_slice(b"HdrS");
            image[0x20e..0x210].copy_from_slice(&offset.to_le_bytes());
            let rest = image.get(0x200 + usize::from(offset)..).unwrap_or_default();
            let expected = rest.iter().position(|byte| *byte == 0).and_then(|end| str::from_utf8(&rest[..end]).ok());
            assert_eq!(build_in_image(&image), expected);
        }
    }
}
