"""How close a query comes to talk about nothing.

A model puts all small talk close together, and one that does not know a language does the same with all that is
written in it. Such closeness is no evidence, so it is measured on these lines and taken off.
"""

from functools import cached_property

import numpy as np

from fourfold.core.ports import Embedder, Floats
from fourfold.core.select.matches import STRONG_COSINE

_ENGLISH = """\
Thank you so much, that is very kind of you.
Hello, how are you today?
That sounds great, I am glad to hear it.
Okay, never mind, talk to you later.""".splitlines()
_MEANINGS = ("Thank you, that is kind.", "Can you tell me how to do that?", "I did not know, but it is not important.")
"""What the lines below say. For a model that mostly sees this, the English lines stand for every language."""
_OTHERS = """\
Vielen Dank, das ist sehr nett von dir.
Kannst du mir bitte sagen, wie ich das machen soll?
Ich habe es nicht gewusst, aber es ist auch nicht so wichtig für mich.
Muchas gracias, eres muy amable.
¿Puedes decirme cómo se hace eso, por favor?
No lo sabía, pero tampoco es una cosa muy importante para mí.
Merci beaucoup, c'est très gentil de votre part.
Pouvez-vous me dire comment je dois faire, s'il vous plaît ?
Je ne le savais pas, mais ce n'est pas une chose très importante pour moi.
Grazie mille, sei molto gentile.
Non lo sapevo, puoi dirmi come si fa questa cosa?
Muito obrigado, você é muito gentil.
Eu não sabia, você pode me dizer como se faz isso?
Heel erg bedankt, kun je me vertellen hoe ik dat moet doen?
Tack så mycket, kan du berätta hur jag ska göra det?
Dziękuję bardzo, czy możesz mi powiedzieć, jak to zrobić?
Děkuji mnohokrát, můžeš mi říct, jak to mám udělat?
Çok teşekkür ederim, bunu nasıl yapacağımı söyler misin?
Kiitos paljon, voitko kertoa miten se tehdään?
Terima kasih banyak, bisakah kamu memberi tahu saya caranya?
Cảm ơn bạn rất nhiều, bạn có thể cho tôi biết cách làm không?
Asante sana, unaweza kuniambia jinsi ya kufanya hivyo?
Большое спасибо, это очень мило.
Скажи, пожалуйста, как мне это сделать?
Ευχαριστώ πολύ, μπορείς να μου πεις πώς γίνεται αυτό;
شكرا جزيلا، هل يمكنك أن تخبرني كيف أفعل ذلك؟
תודה רבה, אפשר להגיד לי איך עושים את זה?
बहुत धन्यवाद, क्या आप बता सकते हैं कि यह कैसे करना है?
অনেক ধন্যবাদ, আপনি কেমন আছেন?
ขอบคุณมากครับ สบายดีไหม
非常感谢，你人真好。
请问我应该怎么做这个？
我不知道，不过也不是很重要的事。
どうもありがとうございます。
それはどうすればいいのか教えてください。
정말 감사합니다. 어떻게 하면 되는지 알려 주세요.""".splitlines()


class SmallTalk:
    def __init__(self, embedder: Embedder) -> None:
        self._embedder = embedder

    @cached_property
    def _vectors(self) -> Floats:
        embed, others = self._embedder.embed, self._embedder.embed(_OTHERS)
        understood = self._embedder.thresholds.scaled((others @ embed(_MEANINGS).T).max(axis=1)) >= STRONG_COSINE
        return embed(_ENGLISH) if understood.mean() > 1 / 2 else np.concatenate([embed(_ENGLISH), others])

    def closeness(self, vector: Floats) -> float:
        """A cosine on the common scale."""
        return self._embedder.thresholds.scaled(float((self._vectors @ vector).max()))
