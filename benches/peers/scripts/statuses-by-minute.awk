# Counts an access log's requests by status and minute. Only END pays for reformatting the time.
{ hits[$9, substr($4, 2, 17)]++ }

END {
    for (key in hits) {
        split(key, part, "[" SUBSEP "/:]")
        month = (index("JanFebMarAprMayJunJulAugSepOctNovDec", part[3]) + 2) / 3
        printf "%s\t%s-%02d-%sT%s:%s:00Z\t%d\n",
            part[1], part[4], month, part[2], part[5], part[6], hits[key]
    }
}
