# Prometheus alert rules, for a scrape job named zonecast. Tested by alerts.test.yaml.
groups:
  - name: zonecast
    rules:
      - alert: ZonecastDown
        expr: up{job="zonecast"} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: zonecast at {{ $labels.instance }} is not answering.

      - alert: ZonecastUnhealthy
        expr: zonecast_healthy == 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: zonecast at {{ $labels.instance }} is not doing its job; its status page says why.

      - alert: ZonecastAdviceExpired
        expr: time() - zonecast_last_tick_timestamp_seconds > 20 * 60
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: zonecast at {{ $labels.instance }} has stopped forecasting, or its clock is slow.

      - alert: ZonecastLinkDown
        expr: zonecast_link_up == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The link from {{ $labels.instance }} to {{ $labels.link }} is down.

      - alert: ZonecastNoMessages
        expr: increase(zonecast_messages_received_total[6h]) == 0
        for: 6h
        labels: {severity: warning}
        annotations:
          summary: zonecast at {{ $labels.instance }} has heard no device for hours.

      - alert: ZonecastMessagesRejected
        expr: >
          rate(zonecast_messages_rejected_total[1h]) > 0.1 * rate(zonecast_messages_received_total[1h])
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: zonecast at {{ $labels.instance }} refuses over 10% of messages; run zonecast check.

      - alert: ZonecastOutboxStuck
        expr: zonecast_outbox_pending > 0 and increase(zonecast_outbox_delivered_total[30m]) == 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Nothing from {{ $labels.instance }} is reaching ThingsBoard.

      - alert: ZonecastOutboxDropping
        # A reason's counter first appears already above zero, which increase() would miss.
        expr: >
          increase(zonecast_outbox_dropped_total{reason!="forgotten"}[1h]) > 0
          or (zonecast_outbox_dropped_total{reason!="forgotten"} > 0
            unless zonecast_outbox_dropped_total offset 1h)
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has dropped messages for ThingsBoard: {{ $labels.reason }}."

      - alert: ZonecastSiteAlarm
        expr: zonecast_site_alarm == 1 unless zonecast_site_alarm_muted == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has the alarm {{ $labels.alarm }}."

      - alert: ZonecastRoomOutOfComfort
        expr: >
          zonecast_zone_alarm{alarm=~"too_cold|too_hot|not_restored"} == 1
          unless zonecast_zone_alarm_muted == 1
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: Zone {{ $labels.zone }} at {{ $labels.instance }} has the alarm {{ $labels.alarm }}.

      - alert: ZonecastZonesNeedAVisit
        expr: >
          count without (zone) (zonecast_zone_alarm{alarm!~"too_cold|too_hot|not_restored"}
          unless zonecast_zone_alarm_muted == 1)
        for: 1h
        labels: {severity: info}
        annotations:
          summary: "Zones at {{ $labels.instance }} with the alarm {{ $labels.alarm }}: {{ $value }}."

      - alert: ZonecastAdviceOftenWrong
        expr: zonecast_site_arrivals_off{days="7"} > 0.1 and zonecast_site_setback_share{days="7"} > 0
        for: 6h
        labels: {severity: warning, figure: arrivals_off}
        annotations:
          summary: The week's arrivals_off at {{ $labels.instance }} is over twice its default limit.

      - alert: ZonecastAdviceOftenWrong
        expr: zonecast_site_conflict{days="7"} > 0.04
        for: 6h
        labels: {severity: warning, figure: conflict}
        annotations:
          summary: The week's conflict at {{ $labels.instance }} is over twice its default limit.

      - alert: ZonecastAdviceOftenWrong
        expr: zonecast_site_arrivals_met{days="7"} > 0.3
        for: 6h
        labels: {severity: warning, figure: arrivals_met}
        annotations:
          summary: The week's arrivals_met at {{ $labels.instance }} is over twice its default limit.
