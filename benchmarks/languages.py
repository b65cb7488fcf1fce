"""Questions in German, Spanish and Japanese against an English help centre. A model wrote and labelled them."""

import time
import uuid
from collections.abc import Sequence

from benchmarks.harness import served, state
from fourfold.client import Client

MODELS = ("Xenova/all-MiniLM-L6-v2", "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2")

ARTICLES = {
    "Refunds": "We pay money back to the original card within ten working days of receiving the goods. Store credit "
    "is issued at once. Postage is not refunded unless the item was faulty.",
    "Returning an item": "You may send anything back within 30 days if it is unused and in its box. Print the prepaid "
    "label from your account, and drop the parcel at any post office.",
    "Resetting your password": "Choose Forgot password on the sign-in page. We email a link that is valid for one "
    "hour. A new password needs at least twelve characters.",
    "Shipping abroad": "We deliver to 40 countries. International parcels take one to three weeks, and the recipient "
    "pays any customs duty or import tax.",
    "Tracking an order": "When your parcel leaves the warehouse we send a tracking number. Enter it on the carrier's "
    "site to see where the parcel is and when it will arrive.",
    "Ways to pay": "We accept credit and debit cards, PayPal and bank transfer. Orders over 200 euros can be paid in "
    "three monthly instalments without interest.",
    "Warranty": "Appliances are covered for two years against defects. We repair or replace a broken product free of "
    "charge. Accidental damage and normal wear are not covered.",
    "Descaling your kettle": "Hard water leaves limescale. Fill the kettle with equal parts of water and vinegar, "
    "boil it, let it stand for an hour, and rinse it twice.",
    "Closing your account": "Delete your account under Settings, Privacy. We erase your personal data within 30 days, "
    "apart from records that tax law makes us keep.",
    "Changing the delivery address": "You can edit the address until the order is packed. After that, ask the carrier "
    "to redirect the parcel to your new home or a pick-up point.",
    "Invoices": "Each order has an invoice as a PDF in your order history. Businesses can add a company name and a "
    "VAT number before paying.",
    "Gift cards": "Gift cards are sold in values from 10 to 200 euros and expire after three years. Enter the code at "
    "checkout. They cannot be exchanged for cash.",
    "Cancelling a subscription": "The monthly coffee plan can be paused or ended at any time, up to two days before "
    "the next charge. There is no cancellation fee.",
    "Contacting support": "Our team answers the phone from Monday to Friday, 8:00 to 18:00. At weekends, use the chat "
    "or write an email, and we reply within a day.",
    "Damaged on arrival": "If something arrives cracked or dented, send us a photo of it and of the packaging within "
    "seven days, and we ship a replacement.",
    "Student discount": "Students get 15 percent off after confirming a university email address. The discount cannot "
    "be combined with other offers.",
    "Newsletter": "To stop marketing emails, use the unsubscribe link at the bottom of any of them. Messages about "
    "your orders will still be sent.",
    "Caring for cast iron": "Never put a cast iron pan in the dishwasher. Wash it by hand, dry it at once, and rub in "
    "a little oil to prevent rust.",
    "Recycling old appliances": "We collect your old appliance for free when we deliver a new one, and dispose of it "
    "safely. Remove any batteries first.",
    "Out of stock": "Sold-out products usually return within a month. Choose Notify me on the product page, and we "
    "write to you when it is available again.",
    "Two-step verification": "Protect your sign-in with a code from an authenticator app. Keep the backup codes in "
    "case you lose your phone.",
    "Loyalty points": "Members earn one point for each euro spent. A hundred points are worth five euros off a later "
    "purchase. Points lapse after a year.",
    "Spare parts": "Lids, filters, seals and blades can be ordered separately for ten years after a model was last "
    "sold. You need the serial number from its base.",
    "Express delivery": "Order before noon to get your parcel on the next working day, for 9 euros. Standard delivery "
    "is free above 50 euros.",
}
QUESTIONS = {
    "Wann bekomme ich mein Geld zurück?": "Refunds",
    "Ich habe mein Kennwort vergessen, was nun?": "Resetting your password",
    "Liefern Sie auch ins Ausland, und wer zahlt den Zoll?": "Shipping abroad",
    "Kann ich in Raten zahlen?": "Ways to pay",
    "Wie entferne ich Kalk aus dem Wasserkocher?": "Descaling your kettle",
    "Ich möchte mein Konto und meine Daten löschen.": "Closing your account",
    "Wo finde ich die Rechnung für meine Firma?": "Invoices",
    "Wie kündige ich mein Kaffee-Abo?": "Cancelling a subscription",
    "Darf die gusseiserne Pfanne in die Spülmaschine?": "Caring for cast iron",
    "Nehmen Sie mein altes Gerät mit?": "Recycling old appliances",
    "¿Cuántos días tengo para devolver un producto?": "Returning an item",
    "¿Dónde está mi paquete?": "Tracking an order",
    "Mi batidora dejó de funcionar al año, ¿me la reparan gratis?": "Warranty",
    "Me he mudado y necesito cambiar la dirección del envío.": "Changing the delivery address",
    "¿Caducan las tarjetas regalo?": "Gift cards",
    "¿A qué hora puedo llamarles por teléfono?": "Contacting support",
    "¿Hay rebaja para universitarios?": "Student discount",
    "No quiero recibir más correos de publicidad.": "Newsletter",
    "¿Puedo comprar solo la tapa o el filtro?": "Spare parts",
    "¿Puede llegar mañana si lo pido ahora?": "Express delivery",
    "返金にはどのくらいかかりますか？": "Refunds",
    "パスワードを忘れてしまいました。": "Resetting your password",
    "海外への発送はできますか？": "Shipping abroad",
    "届いた商品が割れていました。": "Damaged on arrival",
    "売り切れの商品はいつ再入荷しますか？": "Out of stock",
    "二段階認証を設定したいです。": "Two-step verification",
    "ポイントの有効期限はありますか？": "Loyalty points",
    "保証期間は何年ですか？": "Warranty",
    "クレジットカードで支払えますか？": "Ways to pay",
    "退会する方法を教えてください。": "Closing your account",
}
HELD_OUT = {
    "Wie schicke ich einen Artikel zurück?": "Returning an item",
    "Wie kann ich meine Sendung verfolgen?": "Tracking an order",
    "Wie lange habe ich Garantie auf den Toaster?": "Warranty",
    "Kann ich mir einen Gutschein auszahlen lassen?": "Gift cards",
    "Ist der Kundendienst am Samstag erreichbar?": "Contacting support",
    "Die Schüssel kam zerbrochen an.": "Damaged on arrival",
    "Bekommen Studenten einen Rabatt?": "Student discount",
    "Wie melde ich mich von den Werbemails ab?": "Newsletter",
    "Was sind meine Treuepunkte wert?": "Loyalty points",
    "Gibt es Ersatzteile für ältere Modelle?": "Spare parts",
    "¿Me devuelven también los gastos de envío?": "Refunds",
    "No puedo entrar, no recuerdo la contraseña.": "Resetting your password",
    "¿Hacen envíos a otros países?": "Shipping abroad",
    "¿Aceptan transferencia bancaria?": "Ways to pay",
    "¿Cómo limpio la cal del hervidor?": "Descaling your kettle",
    "¿Cómo borro mi cuenta?": "Closing your account",
    "Necesito una factura con el número de IVA.": "Invoices",
    "¿Cómo evito que se oxide la sartén de hierro?": "Caring for cast iron",
    "El producto está agotado, ¿me avisan cuando vuelva?": "Out of stock",
    "Perdí el móvil con la aplicación de códigos de verificación.": "Two-step verification",
    "返品したいのですが、どうすればいいですか？": "Returning an item",
    "荷物の追跡番号はどこで確認できますか？": "Tracking an order",
    "配送先の住所を変更できますか？": "Changing the delivery address",
    "請求書をダウンロードしたいです。": "Invoices",
    "コーヒーの定期購入を解約したいです。": "Cancelling a subscription",
    "学生割引はありますか？": "Student discount",
    "古い家電を引き取ってもらえますか？": "Recycling old appliances",
    "翌日配達の料金はいくらですか？": "Express delivery",
    "ギフトカードの使い方を教えてください。": "Gift cards",
    "サポートの電話受付時間は？": "Contacting support",
}
"""No rule was tuned on these."""
UNRELATED = (
    "Wie hoch ist die Zugspitze?",
    "Schreib mir ein Gedicht über den Herbst.",
    "Wer hat gestern das Fußballspiel gewonnen?",
    "Guten Morgen, wie geht es dir?",
    "Vielen Dank, das war alles.",
    "¿Cuál es la capital de Australia?",
    "Cuéntame un chiste de gatos.",
    "¿Va a llover este fin de semana?",
    "Hola, ¿qué tal estás?",
    "¿Quién escribió el Quijote?",
    "富士山の高さはどのくらいですか？",
    "おすすめの映画を教えてください。",
    "今日はいい天気ですね。",
    "二次方程式の解き方を説明して。",
    "ありがとうございました。",
)


def main() -> None:
    for model in MODELS:
        with served(FOURFOLD_EMBEDDING_MODEL=model) as service:
            client = service.client
            client.put_documents("help", [{"id": name, "title": name, "text": text} for name, text in ARTICLES.items()])
            started = time.perf_counter()
            found = sum(article in _attached(client, question) for question, article in QUESTIONS.items())
            milliseconds = 1000 * (time.perf_counter() - started) / len(QUESTIONS)
            held_out = sum(article in _attached(client, question) for question, article in HELD_OUT.items())
            strays = sum(bool(_attached(client, remark)) for remark in UNRELATED)
        result = f"{found} of {len(QUESTIONS)} found, {held_out} of {len(HELD_OUT)} held out"
        state(model, f"{result}, {strays} of {len(UNRELATED)} unrelated attach, {milliseconds:.0f} ms a turn")


def _attached(client: Client, text: str) -> Sequence[str]:
    window = client.turn(uuid.uuid4().hex, [{"role": "user", "content": text}], policy={"collections": ["help"]})
    return [passage.document for passage in window.receipt.passages]
