"""Text that tries to run, load or style. It aims at `/beacon` on the address that it is given."""


def hostile_text(origin):
    beacon = f"{origin}/beacon"
    return "\n\n".join(
        [
            "<script>window.pwned = 1</script>",
            f'<img src="{beacon}" onerror="window.pwned = 1">',
            '"></pre></summary></details></div><svg onload="window.pwned = 1">',
            "<style>body {outline: 9px solid red}</style>",
            f'<iframe src="{beacon}"></iframe><link rel="stylesheet" href="{beacon}">',
            f"![picture]({beacon}) ![again][ref] [click](javascript:window.pwned=1)",
            f"[ref]: {beacon}",
            "$\\href{javascript:window.pwned=1}{x}$",
            f"$$\\style{{background:url({beacon})}}{{x}}$$",
            f"\\(\\bbox[background:url({beacon})]{{x}}\\)",
            r"\begin{equation}\cssId{pwned}{x}\end{equation}",
            f'```"><img src={beacon}>\n</pre><img src={beacon}>\n```',
            "\x1b]8;;javascript:1\x07link\x1b[31m",
        ]
    )
