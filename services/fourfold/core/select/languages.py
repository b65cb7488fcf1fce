"""The words that say nothing of a text's subject, in English and in other widely written languages."""

import re
from functools import cache

from fourfold.core.text.keywords import STOP_WORDS, plain, terms
from fourfold.core.text.memo import for_short_texts

COURTESY = """thanks thank thx ty cheers appreciate much lot many hi hello hey morning afternoon evening day night
    bye goodbye see later take care good great nice cool awesome perfect wonderful excellent lovely really help
    got nope nothing else everything today welcome lol haha wow oh hmm sorry worries brilliant amazing super
    gracias muchas hola adiós buenos buenas días tardes noches luego perfecto genial merci beaucoup bonjour
    bonsoir salut revoir parfait journée danke dank vielen schön hallo guten tschüss perfekt grazie mille ciao
    buongiorno perfetto obrigado obrigada olá tchau perfeito bedankt dankjewel doei tack dziękuję dzięki cześć
    teşekkürler teşekkür ederim merhaba terima kasih спасибо большое привет здравствуйте пока отлично дякую شكرا
    مرحبا धन्यवाद नमस्ते"""
ASSENT = """yes yeah yep yup sure ok okay alright right correct exactly fine please go ahead proceed continue confirm
    confirmed sounds let one first second last tell like si oui ja да sim vale bitte 好的 是的 可以 はい お願いします"""
_FILLER = "want need get know think make give could may might must shall also anything something thing way us"

_FUNCTION_WORDS = (
    # German
    """der die das den dem des ein eine einen einem einer und oder aber ich du er sie es wir ihr mir mich dir dich uns
    ihnen mein meine meinen meinem meiner dein ist sind bin bist war habe hat hast haben wird werden kann kannst können
    soll muss möchte nicht kein keine was wie wo wofür wogegen
    wohin woher womit wer wann warum welche welcher mit von zu zum zur für auf aus bei nach
    im am um über auch noch schon sehr so da dass wenn geht gut alles mal man sich""",
    # Spanish
    """el la los las un una unos y o pero yo tú él ella me te se nos le lo mi mis tu su sus es son soy está estás estoy
    hay tengo tiene puedo puede puedes quiero no qué cómo dónde cuál cuándo cuánto quién de del al en con por para sin
    muy más ya bien todo eso esto este esta favor""",
    # French
    """le la les un une des du de et ou mais je j tu il elle nous vous ils me moi te se mon ma mes ton votre son est
    sont suis ai as avez a peux peut pouvez veux ne pas que qu qui quoi quel quelle comment où quand combien à au aux
    en dans sur pour par avec ce c cette ça l très bien va tout plaît""",
    # Italian
    """il lo la i gli le un una uno e o ma io tu lui lei mi ti si ci mio mia tuo è sono sei ho hai ha posso puoi vorrei
    non che cosa come dove quando quanto qual quale chi di del della al alla da in nel con su per molto bene stai""",
    # Portuguese
    """o a os as um uma e ou mas eu você ele ela me se meu minha seu sua é são sou está estou tenho tem posso pode quero
    não que como onde quando quanto qual quem de do da dos em no na com por para muito bem tudo isso favor""",
    # Dutch
    """de het een en of maar ik je jij u hij ze we mij mijn jouw uw is zijn ben heb heeft kan kun wil niet geen wat hoe
    waar wanneer wie welke van voor met op aan in naar bij dat dit er ook heel goed gaat""",
    # Russian
    """и или но а я ты вы он она мы они мне меня тебя вас мой моя моё мои у в во на с со к по за из от для о не нет что
    как где когда сколько какой какая кто это есть был была можно могу хочу очень всё дела пожалуйста""",
)
_UNSPACED_FILLER = re.compile(
    "谢谢|多谢|感谢|你好|您好|再见|什么|怎么样?|多[少久]|请问|可以|今天|非常|[的了吗呢吧啊是我你您请很在有和个这那要哪几想]"
    "|감사합니다|고맙습니다|고마워요?|안녕하세요|私|[\u3041-\u309f]+"  # Hiragana spells Japanese grammar.
)
_ASKS_AFTER = re.compile(
    r"\b(?:(?:are|about|and) you|your (?:day|morning|evening)|how(?:['’]s| is) it going|what['’]?s up|wie geht|und dir"
    r"|estás|qué tal|ça va|allez-vous|come (?:stai|va)|tudo bem|hoe gaat|дела)\b|你|元気",
    re.IGNORECASE,
)
_WORD = re.compile(r"[^\W\d_]+")


@cache
def vocabulary(words: str) -> frozenset[str]:
    return frozenset(terms(words))


@cache
def _spelt(words: str) -> frozenset[str]:
    return frozenset(plain(words).split())


def content_terms(text: str) -> set[str]:
    """Its terms, less the function words of the language that it is in. "Die" and "son" count in English."""
    found, words = set(terms(_UNSPACED_FILLER.sub(" ", text))), set(_WORD.findall(plain(text).lower()))
    likeliest = max(_FUNCTION_WORDS, key=lambda language: len(words & _spelt(language)))
    foreign, english = len(words & _spelt(likeliest)), len(words & STOP_WORDS)
    return found - vocabulary(likeliest) if foreign > english or (foreign == english > 1) else found


@for_short_texts(2000)
def topic_terms(text: str) -> frozenset[str]:
    """What is left when courtesies and the words of any request are gone too."""
    return frozenset(content_terms(text)) - vocabulary(COURTESY) - vocabulary(ASSENT) - vocabulary(_FILLER)


def is_pleasantry(text: str) -> bool:
    """For a question with no topic. It asks after the listener, and is not a follow-up such as "why?"."""
    return _ASKS_AFTER.search(text) is not None
