description: auto, finding every class equally well whatever the false alarms.
decide: {favour_rare: 1}
