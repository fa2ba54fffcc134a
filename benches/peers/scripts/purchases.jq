select(.event_type == "purchase") | {user_id, ad_id, event_type, event_time}
