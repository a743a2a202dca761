"""One table of rules and requests, which must come out the same over every protocol."""
import urllib.parse

import pytest

# The scheme, curl's flag, and the version that curl must report.
PROTOCOLS = {
    "http": ("http", "--http1.1", "1.1"),
    "https": ("https", "--http1.1", "1.1"),
    "h2": ("https", "--http2", "2"),
    "h2c": ("http", "--http2-prior-knowledge", "2"),
}
ALLOWED, NOT_ALLOWED, DENIED, MALFORMED = "", "not-allowed", "deny-rule", "malformed"

# behaviour: (allow rule, deny rule, request with any headers, reason). "//" gets the protocol's scheme before it.
CASES = {
    "a_host_allows_any_method_and_path": ("//a.test", None, "DELETE //a.test/x/y?z", ALLOWED),
    "a_host_is_not_its_subdomain": ("//a.test", None, "GET //b.a.test/", NOT_ALLOWED),
    "a_host_is_not_a_suffix": ("//a.test", None, "GET //ba.test/", NOT_ALLOWED),
    "a_host_is_not_a_prefix": ("//a.test", None, "GET //a.test.b.test/", NOT_ALLOWED),
    "a_host_ignores_case": ("//A.test", None, "GET //a.TEST/", ALLOWED),
    "a_host_ignores_the_last_dot": ("//a.test", None, "GET //a.test./", ALLOWED),
    "a_unicode_rule_means_its_a_label": ("//bücher.test", None, "GET //xn--bcher-kva.test/", ALLOWED),
    "a_wildcard_covers_any_depth": ("//*.a.test", None, "GET //c.b.a.test/", ALLOWED),
    "a_wildcard_skips_the_bare_domain": ("//*.a.test", None, "GET //a.test/", NOT_ALLOWED),
    "a_star_is_any_name": ("//*", None, "GET //a.test/", ALLOWED),
    "a_host_means_its_usual_port": ("//a.test", None, "GET //a.test:8443/", NOT_ALLOWED),
    "a_port_can_be_named": ("//a.test:8443", None, "GET //a.test:8443/", ALLOWED),
    "a_listed_method_passes": ("GET,PUT //a.test", None, "PUT //a.test/", ALLOWED),
    "another_method_does_not": ("GET,PUT //a.test", None, "POST //a.test/", NOT_ALLOWED),
    "an_override_is_a_second_method": ("POST //a.test", None, "POST //a.test/ X-HTTP-Method-Override:PUT", NOT_ALLOWED),
    "trace_is_never_forwarded": ("//a.test", None, "TRACE //a.test/", NOT_ALLOWED),
    "a_path_matches_whole": ("//a.test/docs", None, "GET //a.test/docs/x", NOT_ALLOWED),
    "the_query_takes_no_part": ("//a.test/docs", None, "GET //a.test/docs?x=/../y", ALLOWED),
    "a_star_matches_a_segment": ("//a.test/*/info", None, "GET //a.test/x/info", ALLOWED),
    "a_star_stays_within_a_segment": ("//a.test/*/info", None, "GET //a.test/x/y/info", NOT_ALLOWED),
    "two_stars_cover_the_folder_itself": ("//a.test/docs/**", None, "GET //a.test/docs", ALLOWED),
    "two_stars_need_a_whole_segment": ("//a.test/docs/**", None, "GET //a.test/docsx", NOT_ALLOWED),
    "dots_cannot_climb_out": ("//a.test/docs/**", None, "GET //a.test/docs/../admin", NOT_ALLOWED),
    "nor_can_encoded_dots": ("//a.test/docs/**", None, "GET //a.test/docs/%2e%2E/admin", NOT_ALLOWED),
    "nor_twice_encoded_dots": ("//a.test/docs/**", None, "GET //a.test/docs/%252e%252e%252fadmin", NOT_ALLOWED),
    "nor_dots_before_a_backslash": ("//a.test/docs/**", None, "GET //a.test/docs/..%5cadmin", NOT_ALLOWED),
    "nor_dots_with_a_parameter": ("//a.test/docs/**", None, "GET //a.test/docs/..;x/admin", NOT_ALLOWED),
    "an_encoded_slash_is_sent_unchanged": ("//a.test/npm/**", None, "GET //a.test/npm/@scope%2fname", ALLOWED),
    "a_fragment_is_malformed": ("//a.test", None, "GET //a.test/a#b", MALFORMED),
    "deny_beats_allow": ("//a.test/admin", "a.test", "GET //a.test/admin", DENIED),
    "deny_leaves_the_rest": ("//a.test", "DELETE a.test", "GET //a.test/", ALLOWED),
    "deny_covers_every_port": ("//a.test:8443", "a.test", "GET //a.test:8443/", DENIED),
    "deny_sees_through_the_last_dot": ("//*", "a.test", "GET //a.test./", DENIED),
    "deny_of_get_covers_head": ("//a.test", "GET a.test", "HEAD //a.test/", DENIED),
    "deny_covers_an_override": ("//a.test", "DELETE a.test", "POST //a.test/ X-HTTP-Method-Override:DELETE", DENIED),
    "deny_ignores_case_and_the_last_slash": ("//a.test", "a.test/admin", "GET //a.test/ADMIN/", DENIED),
    "deny_needs_only_one_reading": ("//a.test", "a.test/admin", "GET //a.test/x/..//%61dmin", DENIED),
}


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("case", CASES)
def test_rule(lab, case, protocol):
    allow, deny, request, reason = CASES[case]
    scheme, flag, version = PROTOCOLS[protocol]
    method, url, *headers = request.split()
    parts = urllib.parse.urlsplit(url)
    target = url.partition(parts.netloc)[2]
    server = getattr(lab, scheme)(parts.hostname.rstrip("."), port=parts.port or {"http": 80, "https": 443}[scheme])

    task = lab.run(["curl", "-sS", flag, *(["--head"] if method == "HEAD" else ["-X", method]), "-o", "/dev/null",
                    *(f"-H{header}" for header in headers), "--request-target", target, f"{scheme}://{parts.netloc}",
                    "-w", "%{http_version},%{http_code},%header{lychgate-reason}"],
                   policy={"allow": [allow.replace("//", f"{scheme}://", 1)], "deny": [deny] if deny else []}).check()

    assert task.stdout.split(",") == [version, {ALLOWED: "200", MALFORMED: "400"}.get(reason, "403"), reason]
    assert [recorded for recorded, _ in task.denials] == ([reason] if reason else [])
    assert [(seen.method, seen.target) for seen in server.requests] == ([] if reason else [(method, target)])
    assert (server.connections == 0) == bool(reason)
