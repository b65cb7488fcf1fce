"""English words that raise what a sentence is worth. What must be shown together never depends on them alone."""

import re


def _cue(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern.replace("'", "['’]?"), re.IGNORECASE)


RULE = _cue(
    r"\b(?:do not|don't|never|always|must|mustn't|shouldn't|should not|make sure|be sure|remember (?:to|that)|avoid"
    r"|only|from now on|under no circumstances)\b(?! (?:worry|know|mind|hesitate|have|remember|think))|不要|请勿|务必"
)
CORRECTION = _cue(
    r"\b(?:actually|correction|i meant?|i misspoke|i was wrong|my mistake|scratch that|typo|changed my mind|instead"
    r"|no longer|after all|never mind|forget (?:that|it|what)|ignore (?:that|what|my)|take (?:that|it) back"
    r"|second thoughts?|(?:sorry|oops|wait|no), (?:it|my|the|that|make))\b|更正|不对"
)
PROMISE = _cue(
    r"\b(?:will|shall|promise)\b.*\b(?:(?:by|before|until|on|this|next) (?:the )?(?:\d|\w+day\b|tomorrow|week|month)"
    r"|(?:within|in) [\w -]{1,24}(?:minute|hour|day|week|month)s?\b|tomorrow|today|tonight)"
)
CONCLUSION = _cue(
    r"\b(?:because|the (?:problem|issue|cause|bug|error|fix|reason)|root cause|found|confirm(?:s|ed)|means|turns out"
    r"|fail(?:s|ed|ing|ure)|pass(?:es|ed)|works?|fixed|cannot|can't|unable|unfortunately|successful(?:ly)?"
    r"|(?:has|have) been|(?:i|we) (?:need to|must|have)|plan|still|remains?)\b"
)
MUSING = _cue(r"^\W*(?:\w+: )?(?:wait|hmm|maybe|perhaps|if|but if|what|or)\b")
NEXT_STEP = _cue(
    r"\b(?:let(?:'s| me| us)|(?:i|we)(?:'ll| will| need to| should)) (?:\w+ )?"
    r"(?:check|look|see|read|examine|run|verify|find|search|execute|try|inspect|view)\b"
)
COURTESY = _cue(
    r"^\W*(?:(?:hi|hello|hey|thanks?|thank you|great|perfect|sure|certainly|you're welcome|i apologi[sz]e)\b"
    r"[^\d]{0,30}$"
    r"|if you (?:have|need) any|is there anything else|(?:please )?(?:feel free|let me know if)|have a \w+ day)"
)


POINTS_BACK = _cue(r"^\W*(?:this|that|these|those|it|they|so|but|then|which|and|or|otherwise|instead)\b")
CASE_HEADING = re.compile(r"(?:FAIL|ERROR): |_{3,} \S|--- FAIL")
"""What a test runner prints above each failure."""
