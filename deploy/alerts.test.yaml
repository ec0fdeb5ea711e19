# Run by: promtool test rules deploy/alerts.test.yaml
rule_files: [alerts.yaml]
evaluation_interval: 5m

tests:
  - name: a healthy site with a short outage, an erased zone and muted alarms raises nothing
    interval: 5m
    input_series:
      - {series: 'up{job="zonecast"}', values: 1x20 0 1x130}
      - {series: zonecast_healthy, values: 1x20 0 1x130}
      - {series: zonecast_last_tick_timestamp_seconds, values: 0+300x150}
      - {series: 'zonecast_link_up{link="mqtt"}', values: 1x19 0 0 1x130}
      - {series: zonecast_messages_received_total, values: 0+100x150}
      - {series: zonecast_messages_rejected_total, values: 0+2x150}
      - {series: zonecast_outbox_pending, values: 3x150}
      - {series: zonecast_outbox_delivered_total, values: 0+10x150}
      - {series: 'zonecast_outbox_dropped_total{reason="forgotten"}', values: _x20 9+1x130}
      - {series: 'zonecast_site_alarm{alarm="storage"}', values: 0x150}
      - {series: 'zonecast_site_alarm{alarm="clock"}', values: 1x150}
      - {series: 'zonecast_site_alarm_muted{alarm="clock"}', values: 1x150}
      - {series: 'zonecast_zone_alarm{zone="101", alarm="too_cold"}', values: 1x150}
      - {series: 'zonecast_zone_alarm_muted{zone="101", alarm="too_cold"}', values: 1x150}
      - {series: 'zonecast_zone_alarm{zone="101", alarm="damp"}', values: 1x150}
      - {series: 'zonecast_zone_alarm_muted{zone="101", alarm="damp"}', values: 1x150}
      - {series: 'zonecast_site_arrivals_off{days="7"}', values: 0.05x150}
      - {series: 'zonecast_site_setback_share{days="7"}', values: 0.5x150}
      - {series: 'zonecast_site_conflict{days="7"}', values: 0.02x150}
      - {series: 'zonecast_site_arrivals_met{days="7"}', values: 0.15x150}
    promql_expr_test:
      - expr: max_over_time(ALERTS{alertstate="firing"}[12h])
        eval_time: 12h
        exp_samples: []

  - name: each fault raises its alert
    interval: 5m
    input_series:
      - {series: 'up{job="zonecast"}', values: 0x150}
      - {series: zonecast_healthy, values: 0x150}
      - {series: zonecast_last_tick_timestamp_seconds, values: 0x150}
      - {series: 'zonecast_link_up{link="mqtt"}', values: 0x150}
      - {series: 'zonecast_messages_received_total{instance="deaf"}', values: 7x150}
      - {series: zonecast_messages_received_total, values: 0+100x150}
      - {series: zonecast_messages_rejected_total, values: 0+20x150}
      - {series: zonecast_outbox_pending, values: 0+10x150}
      - {series: zonecast_outbox_delivered_total, values: 5x150}
      - {series: 'zonecast_outbox_dropped_total{reason="outbox_full"}', values: 0+1x150}
      - {series: 'zonecast_site_alarm{alarm="storage"}', values: 1x150}
      - {series: 'zonecast_zone_alarm{zone="101", alarm="too_cold"}', values: 1x150}
      - {series: 'zonecast_zone_alarm{zone="101", alarm="battery_low"}', values: 1x150}
      - {series: 'zonecast_site_alarm_muted{alarm="storage"}', values: 0x150}
      - {series: 'zonecast_zone_alarm_muted{zone="101", alarm="too_cold"}', values: 0x150}
      - {series: 'zonecast_zone_alarm_muted{zone="101", alarm="battery_low"}', values: 0x150}
      - {series: 'zonecast_site_arrivals_off{days="7"}', values: 0.2x150}
      - {series: 'zonecast_site_setback_share{days="7"}', values: 0.5x150}
      - {series: 'zonecast_site_conflict{days="7"}', values: 0.05x150}
      - {series: 'zonecast_site_arrivals_met{days="7"}', values: 0.4x150}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 12h
        exp_samples:
          - {labels: '{alertname="ZonecastDown"}', value: 1}
          - {labels: '{alertname="ZonecastUnhealthy"}', value: 1}
          - {labels: '{alertname="ZonecastAdviceExpired"}', value: 1}
          - {labels: '{alertname="ZonecastLinkDown"}', value: 1}
          - {labels: '{alertname="ZonecastNoMessages"}', value: 1}
          - {labels: '{alertname="ZonecastMessagesRejected"}', value: 1}
          - {labels: '{alertname="ZonecastOutboxStuck"}', value: 1}
          - {labels: '{alertname="ZonecastOutboxDropping"}', value: 1}
          - {labels: '{alertname="ZonecastSiteAlarm"}', value: 1}
          - {labels: '{alertname="ZonecastRoomOutOfComfort"}', value: 1}
          - {labels: '{alertname="ZonecastZonesNeedAVisit"}', value: 1}
          - {labels: '{alertname="ZonecastAdviceOftenWrong"}', value: 3}

  - name: the first dropped message alerts, for an hour
    interval: 5m
    input_series:
      - {series: 'zonecast_outbox_dropped_total{instance="maple", reason="outbox_full"}', values: _x24 1x36}
    alert_rule_test:
      - alertname: ZonecastOutboxDropping
        eval_time: 2h10m
        exp_alerts:
          - exp_labels: {severity: critical, instance: maple, reason: outbox_full}
            exp_annotations: {summary: "maple has dropped messages for ThingsBoard: outbox_full."}
      - alertname: ZonecastOutboxDropping
        eval_time: 4h
        exp_alerts: []

  - name: many low batteries are one alert
    interval: 5m
    input_series:
      - {series: 'zonecast_zone_alarm{instance="maple", zone="101", alarm="battery_low"}', values: 1x20}
      - {series: 'zonecast_zone_alarm{instance="maple", zone="102", alarm="battery_low"}', values: 1x20}
    alert_rule_test:
      - alertname: ZonecastZonesNeedAVisit
        eval_time: 90m
        exp_alerts:
          - exp_labels: {severity: info, instance: maple, alarm: battery_low}
            exp_annotations: {summary: "Zones at maple with the alarm battery_low: 2."}

  - name: a setback that has not ended alerts
    interval: 5m
    input_series:
      - {series: 'zonecast_zone_alarm{zone="101", alarm="not_restored"}', values: 1x20}
      - {series: 'zonecast_site_alarm{alarm="unlisted_not_restored"}', values: 1x20}
    promql_expr_test:
      - expr: count by (alertname, severity) (ALERTS{alertstate="firing"})
        eval_time: 90m
        exp_samples:
          - {labels: '{alertname="ZonecastRoomOutOfComfort", severity="critical"}', value: 1}
          - {labels: '{alertname="ZonecastSiteAlarm", severity="warning"}', value: 1}
