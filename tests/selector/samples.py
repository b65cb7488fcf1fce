GUIDES = {
    "wires": "An international wire transfer costs $35 and arrives within three business days.",
    "cards": "If your card is lost or stolen, freeze it in the app and we will post a replacement.",
    "savings": "The savings account pays 3.1% interest, compounded monthly.",
    "退款": "申请退款后，款项会在五个工作日内退回原支付账户。",
    "営業": "窓口の営業時間は平日の午前九時から午後三時までです。",
}
_PURPOSES = {
    "getWeather": "Forecast for a city",
    "book_flight": "Reserve a seat on a plane",
    "cancel_flight": "Cancel a plane reservation",
    "send_email": "Send a message to an address",
    "convert_currency": "Exchange rates between currencies",
    "play_music": "Play a song or album",
    "find_recipe": "Cooking instructions for a dish",
    "set_alarm": "Wake the user at a time",
}
TOOLS = [{"type": "function", "function": {"name": name, "description": text}} for name, text in _PURPOSES.items()]
