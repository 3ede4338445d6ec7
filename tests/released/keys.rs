//! Key files.

use nodevouch_api::NodeReport;
use nodevouch_evidence::{PublicKey, SigningKey};

use crate::{object, path};

#[test]
fn the_projection_key_is_the_one_that_consumers_have_pinned() {
    let public = SigningKey::load(path("keys/projection.key")).unwrap().public().to_string();
    assert_eq!(public, "ck9yGgkgANYiwnNQ1FfxNna4Eu1zcHALr/bOONZzAWw=");
    assert_eq!(object::<NodeReport>("nodereports", "n1").status.unwrap().projection_key, Some(public));
}

#[test]
fn both_halves_of_a_key_from_keygen_are_read() {
    for (name, expected) in [
        ("maild", "UHL2coepLOFA+N9DlNr6nwaTPutbx53Dw/md0Rvx31w="),
        ("hooked", "skSJ9YY0bt1u5SV01hus9KRT3ZtDWBlbw5RSJ3rh9UI="),
    ] {
        assert_eq!(SigningKey::load(path(&format!("keys/{name}.key"))).unwrap().public().to_string(), expected);
        assert_eq!(PublicKey::load(path(&format!("keys/{name}.key.pub"))).unwrap().to_string(), expected);
    }
}
