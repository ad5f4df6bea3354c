# Kept by the scrum master.
story_location: {project-root}/stories
development_status:
  epic-1: in-progress
  1-1-tide-table: review
  1-2-harbour-picker: in-progress # since Monday
  1-3-week-view: backlog
  epic-1-retrospective: optional
