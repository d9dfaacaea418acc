"""The parts of script_survey.py."""
